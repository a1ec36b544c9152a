package wasi

// Errno is the result of a call.
type Errno uint32

const (
	success        Errno = 0
	errAccess      Errno = 2
	errBadFile     Errno = 8
	errInvalid     Errno = 28
	errIO          Errno = 29
	errIsDir       Errno = 31
	errLoop        Errno = 32
	errTooManyOpen Errno = 33
	errNameTooLong Errno = 37
	errNoEntry     Errno = 44
	errNotDir      Errno = 54
	errNotSocket   Errno = 57
	errUnsupported Errno = 58
	errReadOnly    Errno = 69
	errNoSeek      Errno = 70
	errNotCapable  Errno = 76
)

// Function is one function of WASI.
type Function struct {
	Params string // "i" for each i32, and "I" for each i64
	// Call takes the arguments, with the upper half of each i32 zero.
	Call func(s *System, a []uint64) Errno
}

// ExitName is the one function that has no result.
const ExitName = "proc_exit"

// Functions is all of preview 1, by name.
var Functions = map[string]Function{
	"args_get":          {"ii", func(s *System, a []uint64) Errno { return s.strings(s.args, a) }},
	"args_sizes_get":    {"ii", func(s *System, a []uint64) Errno { return s.sizes(s.args, a) }},
	"environ_get":       {"ii", func(s *System, a []uint64) Errno { return s.strings(s.process.Environ(), a) }},
	"environ_sizes_get": {"ii", func(s *System, a []uint64) Errno { return s.sizes(s.process.Environ(), a) }},
	"clock_res_get":     {"ii", (*System).clockResolution},
	"clock_time_get":    {"iIi", (*System).clockTime},
	"poll_oneoff":       {"iiii", (*System).poll},
	"random_get":        {"ii", (*System).random},
	"sched_yield":       {"", always(success)},
	"proc_raise":        {"i", always(errUnsupported)},
	ExitName:            {"i", (*System).exit},

	"fd_advise":           {"iIIi", ifOpen(success)},
	"fd_close":            {"i", (*System).closeDescriptor},
	"fd_datasync":         {"i", ifOpen(success)},
	"fd_fdstat_get":       {"ii", (*System).descriptorStatus},
	"fd_fdstat_set_flags": {"ii", ifOpen(success)},
	"fd_filestat_get":     {"ii", (*System).fileStatus},
	"fd_pread":            {"iiiIi", (*System).readAt},
	"fd_prestat_dir_name": {"iii", (*System).mountName},
	"fd_prestat_get":      {"ii", (*System).mountStatus},
	"fd_read":             {"iiii", (*System).read},
	"fd_readdir":          {"iiiIi", (*System).readDirectory},
	"fd_renumber":         {"ii", (*System).renumber},
	"fd_seek":             {"iIii", func(s *System, a []uint64) Errno { return s.seek(a[0], int64(a[1]), a[2], a[3]) }},
	"fd_sync":             {"i", ifOpen(success)},
	"fd_tell":             {"ii", func(s *System, a []uint64) Errno { return s.seek(a[0], 0, fromCurrent, a[1]) }},
	"fd_write":            {"iiii", (*System).write},
	"path_filestat_get":   {"iiiii", (*System).pathStatus},
	"path_open":           {"iiiiiIIii", (*System).open},
	"path_readlink":       {"iiiiii", (*System).readLink},

	"fd_allocate":             {"iII", ifOpen(errReadOnly)},
	"fd_fdstat_set_rights":    {"iII", ifOpen(errUnsupported)},
	"fd_filestat_set_size":    {"iI", ifOpen(errReadOnly)},
	"fd_filestat_set_times":   {"iIIi", ifOpen(errReadOnly)},
	"fd_pwrite":               {"iiiIi", ifOpen(errReadOnly)},
	"path_create_directory":   {"iii", ifOpen(errReadOnly)},
	"path_filestat_set_times": {"iiiiIIi", ifOpen(errReadOnly)},
	"path_link":               {"iiiiiii", ifOpen(errReadOnly)},
	"path_remove_directory":   {"iii", ifOpen(errReadOnly)},
	"path_rename":             {"iiiiii", ifOpen(errReadOnly)},
	"path_symlink":            {"iiiii", always(errReadOnly)},
	"path_unlink_file":        {"iii", ifOpen(errReadOnly)},
	"sock_accept":             {"iii", ifOpen(errNotSocket)},
	"sock_recv":               {"iiiiii", ifOpen(errNotSocket)},
	"sock_send":               {"iiiii", ifOpen(errNotSocket)},
	"sock_shutdown":           {"ii", ifOpen(errNotSocket)},
}

func always(result Errno) func(*System, []uint64) Errno {
	return func(*System, []uint64) Errno { return result }
}

// ifOpen makes a function that only looks whether its first argument is a descriptor.
func ifOpen(result Errno) func(*System, []uint64) Errno {
	return func(s *System, a []uint64) Errno {
		if s.descriptor(a[0]) == nil {
			return errBadFile
		}
		return result
	}
}

package source

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// A Watcher tells files of changes as they happen. One serves all of a host's files, since the system
// allows few. It watches folders, because a rename or a flipped link would end the watch on a file.
// Where it cannot watch, files are still polled.
type Watcher struct {
	events *fsnotify.Watcher // nil if the system has none to give
	done   sync.WaitGroup

	mu      sync.Mutex
	names   map[*File][]string        // a file's path and, if links lead elsewhere, its real one
	folders map[string]map[*File]bool // that are watched, with the files in each
}

// NewWatcher returns a watcher, which must be closed.
func NewWatcher() *Watcher {
	w := &Watcher{names: map[*File][]string{}, folders: map[string]map[*File]bool{}}
	if events, err := fsnotify.NewWatcher(); err == nil {
		w.events = events
		w.done.Go(w.dispatch)
		w.done.Go(func() {
			for range events.Errors { // a lost event is made up for by polling
			}
		})
	}
	return w
}

// Close ends all watches.
func (w *Watcher) Close() {
	if w.events != nil {
		_ = w.events.Close()
		w.done.Wait()
	}
}

func (w *Watcher) dispatch() {
	for event := range w.events.Events {
		w.mu.Lock()
		for file := range w.folders[filepath.Dir(event.Name)] {
			named := slices.Contains(w.names[file], event.Name)
			if named && event.Has(fsnotify.Write) {
				file.touched.Store(true)
			}
			// Kubernetes flips a link beside the file, and the file's own name is in no event.
			if named || len(w.names[file]) > 1 && event.Has(fsnotify.Create) {
				file.changed()
			}
		}
		w.mu.Unlock()
	}
}

// watch follows a file to where its links lead now.
func (w *Watcher) watch(f *File) {
	path, err := filepath.Abs(f.path)
	if err != nil || w.events == nil {
		return
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(folder, filepath.Base(path))
	}
	names := []string{path}
	if real, err := filepath.EvalSymlinks(path); err == nil && real != path {
		names = append(names, real)
	}
	w.set(f, names)
}

func (w *Watcher) forget(f *File) { w.set(f, nil) }

func (w *Watcher) set(f *File, names []string) {
	w.mu.Lock()
	old := w.names[f]
	if slices.Equal(old, names) {
		w.mu.Unlock()
		return
	}
	for _, name := range old {
		delete(w.folders[filepath.Dir(name)], f)
	}
	if w.names[f] = names; names == nil {
		delete(w.names, f)
	}
	for _, name := range names {
		if w.folders[filepath.Dir(name)] == nil {
			w.folders[filepath.Dir(name)] = map[*File]bool{}
		}
		w.folders[filepath.Dir(name)][f] = true
	}
	var unused []string
	for _, name := range old {
		if folder := filepath.Dir(name); len(w.folders[folder]) == 0 {
			delete(w.folders, folder)
			unused = append(unused, folder)
		}
	}
	w.mu.Unlock() // on some systems these calls wait for dispatch
	for _, folder := range unused {
		_ = w.events.Remove(folder)
	}
	for _, name := range names {
		_ = w.events.Add(filepath.Dir(name))
	}
}

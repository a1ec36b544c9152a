package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/wasmworker/wasmworker/internal/journal"
	"github.com/wasmworker/wasmworker/internal/service"
)

// LogQuery selects lines of the log.
type LogQuery struct {
	Worker string `json:"worker,omitempty" jsonschema:"default: all"`
	Tail   uint16 `json:"tail,omitempty" jsonschema:"how many of each worker's last lines; default 100"`
	Follow bool   `json:"follow,omitempty" jsonschema:"go on with new lines"`
}

// A LogLine has time, level, msg and worker, and whatever else was logged, in that order.
type LogLine = json.RawMessage

// followEvery gathers the lines of a busy worker, so that watching it costs little.
const followEvery = 100 * time.Millisecond

// Logs is `logs`.
var Logs = many(route{id: "logs", method: http.MethodGet, path: "/logs", summary: "Show the latest lines that workers and their handlers have logged on this host"},
	func(c *call, in LogQuery, emit func(LogLine) error) error {
		read, most := map[*journal.Journal]int{}, int(cmp.Or(in.Tail, 100))
		for ticks := time.Tick(followEvery); ; most = math.MaxInt {
			var units []*service.Unit
			if in.Worker == "" {
				units = c.units()
			} else if u, err := c.unit(in.Worker); err == nil {
				units = append(units, u)
			} else {
				return err
			}
			before := read
			read = map[*journal.Journal]int{} // which lets go of deleted workers
			for _, u := range units {
				var lines []LogLine
				lines, read[u.Journal] = u.Journal.Read(before[u.Journal], most)
				if err := emitAll(lines, nil, emit); err != nil {
					return err
				}
			}
			if !in.Follow {
				return nil
			}
			c.flush()
			select {
			case <-ticks:
			case <-c.Done():
				return c.Err()
			}
		}
	})

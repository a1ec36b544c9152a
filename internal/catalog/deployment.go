package catalog

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/internal/state"
)

// A Deployment is how someone has steered a worker.
type Deployment struct {
	Paused  bool    `json:"paused,omitempty"`
	Stable  Version `json:"stable,omitzero"`
	Canary  *Canary `json:"canary,omitempty"`
	History []Event `json:"history,omitempty"` // oldest first
	// Earlier are the versions that can be rolled back to, oldest first.
	Earlier []Version `json:"earlier,omitempty"`
}

// A Version is a stored module.
type Version struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
	Blob   string `json:"blob"` // random, so that removing one upload never touches another of the same module
	// Left says that it was rolled back from, so that a second rollback goes further back, not forth.
	Left bool `json:"left,omitempty"`
}

// A Canary is a version on trial.
type Canary struct {
	Version
	Share  float64   `json:"share"`
	Needed int       `json:"needed"`
	Since  time.Time `json:"since"`
}

// An Event is a line of a worker's history.
type Event struct {
	Time   time.Time `json:"time"`
	Event  string    `json:"event"`
	Digest string    `json:"digest"`
	By     string    `json:"by"`
	Why    string    `json:"why,omitempty"`
}

// The events that others look for.
const (
	EventDeployed = "deployed"           // with no trial
	EventRejected = "canary rolled back" // the end of a canary that was not promoted
)

// OfCanary reports whether the event left the stable version as it was.
func (e Event) OfCanary() bool { return strings.HasPrefix(e.Event, "canary") }

// How much of the past is kept.
const (
	keptEvents   = 100
	keptVersions = 10
)

// ErrNoVersion is a rollback with nowhere to go.
var ErrNoVersion = errors.New("no such version")

func deploymentKey(worker string) string { return "catalog/worker/" + worker }

// Deployment reads a worker's record.
func (c Catalog) Deployment(ctx context.Context, worker string) (Deployment, error) {
	return Get[Deployment](ctx, c.Store, deploymentKey(worker))
}

// Steer changes a worker's record, and removes the modules that it no longer names.
func (c Catalog) Steer(ctx context.Context, worker string, change func(*Deployment) error) (Deployment, error) {
	var before []Version
	d, err := Update(ctx, c.Store, deploymentKey(worker), func(d *Deployment) error {
		before = d.versions()
		return change(d)
	})
	if err != nil {
		return d, err
	}
	for _, old := range before {
		if !d.Names(old) {
			c.DeleteModule(ctx, old)
		}
	}
	return d, c.announce(ctx)
}

// Names reports whether the record needs a stored module.
func (d *Deployment) Names(v Version) bool {
	return slices.ContainsFunc(d.versions(), func(kept Version) bool { return kept.Blob == v.Blob })
}

func (d *Deployment) versions() []Version {
	all := append(slices.Clone(d.Earlier), d.Stable)
	if d.Canary != nil {
		all = append(all, d.Canary.Version)
	}
	return all
}

func (d *Deployment) log(event string, v Version, by, why string) {
	d.History = append(d.History, Event{Time: time.Now().UTC(), Event: event, Digest: v.Digest, By: by, Why: why})
	d.History = d.History[max(len(d.History)-keptEvents, 0):]
}

// install makes v the stable version, and keeps the one that was.
func (d *Deployment) install(v Version) {
	if d.Stable.Digest != "" {
		d.Earlier = append(d.Earlier, d.Stable)
	}
	d.Earlier = slices.DeleteFunc(d.Earlier, func(old Version) bool { return old.Digest == v.Digest })
	d.Earlier = d.Earlier[max(len(d.Earlier)-keptVersions, 0):]
	d.Stable, d.Stable.Left = v, false
}

// Deploy makes v the stable version.
func (d *Deployment) Deploy(v Version, by string) {
	d.Reject(by, "another module was deployed")
	d.install(v)
	d.log(EventDeployed, v, by, "")
}

// Try makes v the canary.
func (d *Deployment) Try(v Version, share float64, needed int, by string) {
	d.Reject(by, "another canary took its place")
	d.Canary = &Canary{Version: v, Share: share, Needed: needed, Since: time.Now().UTC()}
	d.log("canary", v, by, fmt.Sprintf("on %.4g%% of the messages", share*100))
}

// Promote makes the canary the stable version.
func (d *Deployment) Promote(by, why string) {
	d.install(d.Canary.Version)
	d.log("promoted", d.Stable, by, why)
	d.Canary = nil
}

// Reject ends the canary's trial, if there is one.
func (d *Deployment) Reject(by, why string) {
	if d.Canary != nil {
		d.log(EventRejected, d.Canary.Version, by, why)
		d.Canary = nil
	}
}

// RollBack ends a canary's trial or, if there is none, returns to the version before the stable one.
// With the start of a digest, it goes to that version.
func (d *Deployment) RollBack(to, by string) error {
	to = strings.TrimPrefix(strings.ToLower(to), "sha256:")
	if d.Canary != nil && strings.HasPrefix(d.Stable.Digest, "sha256:"+to) {
		d.Reject(by, "")
		return nil
	}
	fits := slices.DeleteFunc(slices.Clone(d.Earlier), func(v Version) bool {
		return to == "" && v.Left || !strings.HasPrefix(v.Digest, "sha256:"+to)
	})
	switch {
	case len(fits) == 0 && to == "":
		return fmt.Errorf("%w: there is none before this one; --to DIGEST goes to any that history shows as kept", ErrNoVersion)
	case len(fits) == 0 && strings.HasPrefix(d.Stable.Digest, "sha256:"+to):
		return nil
	case len(fits) == 0:
		return fmt.Errorf("%w: none of the %d that are kept has the digest %.70q", ErrNoVersion, len(d.Earlier), to)
	case len(fits) > 1 && to != "":
		return fmt.Errorf("%w: %d digests start with %q; give more of it", ErrNoVersion, len(fits), to)
	}
	d.Reject(by, "")
	target := fits[len(fits)-1]
	if d.Stable.Left = !target.Left; d.Stable.Left { // it goes back, past any that came between
		for i := slices.Index(d.Earlier, target); i < len(d.Earlier); i++ {
			d.Earlier[i].Left = true
		}
	}
	d.install(target)
	d.log("rolled back", d.Stable, by, "")
	return nil
}

const partSize = state.MaxValue

func (v Version) partKey(offset int64) string {
	return fmt.Sprintf("catalog/module/%s/%d", v.Blob, offset/partSize)
}

// Digest names a module.
func Digest(module []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(module)) }

// PutModule stores a module. If no record comes to name it, the caller must delete it.
func (c Catalog) PutModule(ctx context.Context, module []byte) (Version, error) {
	v := Version{Digest: Digest(module), Size: int64(len(module)), Blob: rand.Text()}
	for offset := int64(0); offset < v.Size; offset += partSize {
		if err := c.Store.Set(ctx, v.partKey(offset), module[offset:min(offset+partSize, v.Size)], 0); err != nil {
			c.DeleteModule(ctx, v)
			return v, err
		}
	}
	return v, nil
}

// Module reads a stored module.
func (c Catalog) Module(ctx context.Context, v Version) ([]byte, error) {
	module := make([]byte, 0, v.Size)
	for offset := int64(0); offset < v.Size; offset += partSize {
		part, err := c.Store.Get(ctx, v.partKey(offset))
		if err != nil {
			return nil, err
		}
		module = append(module, part...)
	}
	if Digest(module) != v.Digest {
		return nil, fmt.Errorf("the state store no longer has all of %s; deploy it again", v.Digest)
	}
	return module, nil
}

// DeleteModule removes a stored module as far as it can. What is left only takes room.
func (c Catalog) DeleteModule(ctx context.Context, v Version) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	for offset := int64(0); offset < v.Size; offset += partSize {
		_ = c.Store.Set(ctx, v.partKey(offset), nil, 0)
	}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// A rig is what the rounds of a run share.
type rig struct {
	binary, module string
	root           string // holds the compiled code, and a folder for each round
	seed           uint64
	patience       time.Duration // for what should happen at once
	longSilence    time.Duration
	logf           func(format string, args ...any)
}

// A round is a run of faults against one broker, with two hosts.
type round struct {
	*rig
	ledger
	dir    string
	site   *site
	client broker.Broker
	gate   *gate
	hosts  []*host
	random *rand.Rand

	quota   int          // the messages that go with each fault
	unsent  atomic.Int64 // what the producer has still to get confirmed
	neglect sync.Mutex   // held while nobody is to read the victim's dead letters
}

// A result is what a round found.
type result struct {
	broker string
	account
	faults  map[string]int
	skipped []string
	took    time.Duration
	err     error // what ended the round early
}

// play runs a round with a number of faults, of the kinds named or of all.
func (g *rig) play(ctx context.Context, name string, messages, count int, kinds []string) (res result) {
	began := time.Now()
	res = result{broker: name, faults: map[string]int{}}
	r, closeRound, err := g.open(ctx, name)
	defer func() { res.err, res.took = errors.Join(res.err, closeRound()), time.Since(began) }()
	if res.err = err; err != nil {
		return res
	}
	var plan []fault
	plan, res.skipped = r.plan(count, kinds)
	r.quota = (messages + len(plan)) / (len(plan) + 1)

	res.err = r.strike(ctx, plan, res.faults)
	if err := r.settle(ctx); res.err == nil {
		res.err = err
	}
	signal := syscall.SIGTERM
	if res.err != nil {
		signal = syscall.SIGQUIT // which puts the goroutines in the log
	}
	for _, h := range r.hosts {
		res.err = errors.Join(res.err, r.stop(h, signal))
	}
	res.account = r.account()
	return res
}

// open starts the broker and the rig's own traffic. closeRound must be called even if it fails.
func (g *rig) open(ctx context.Context, name string) (r *round, closeRound func() error, err error) {
	stream := uint64(crc32.ChecksumIEEE([]byte(name)))
	r = &round{rig: g, dir: filepath.Join(g.root, name), gate: newGate(), random: rand.New(rand.NewPCG(g.seed, stream))}
	r.lastRun = map[string]time.Time{}
	ctx, cancel := context.WithCancel(ctx)
	var traffic sync.WaitGroup
	closeRound = func() error {
		cancel()
		for _, h := range r.hosts {
			_ = r.stop(h, os.Kill)
			h.wire.cut()
		}
		traffic.Wait()
		r.gate.Close()
		if r.client != nil {
			_ = r.client.Close()
		}
		if r.site == nil {
			return nil
		}
		for _, node := range r.site.nodes {
			_ = os.WriteFile(filepath.Join(r.dir, node.Name()+".log"), []byte(node.Log()), 0o600)
		}
		return r.site.close()
	}
	if r.site, err = openSite(ctx, name, r.dir); err != nil {
		return r, closeRound, err
	}
	err = errors.Join(os.MkdirAll(r.site.dataDir, 0o700), r.writeConfig(),
		os.Symlink(filepath.Join(g.root, ".wasmworker", "code"), filepath.Join(r.site.dataDir, "code")))
	if err != nil {
		return r, closeRound, err
	}
	client, err := r.site.connect(ctx)
	if err != nil {
		return r, closeRound, err
	}
	r.client = client
	traffic.Go(func() { r.produce(ctx, rand.New(rand.NewPCG(g.seed, stream+1))) })
	for _, queue := range []string{outputs, deadLetters, victimOutputs, victimDeadLetters} {
		traffic.Go(func() { r.collect(ctx, queue) })
	}
	return r, closeRound, nil
}

// plan deals faults from a shuffled deck, so that each kind comes about as often as the others.
func (r *round) plan(count int, kinds []string) (plan []fault, skipped []string) {
	var deck []fault
	for _, f := range faults {
		switch {
		case !slices.Contains(f.brokers, r.site.name) || len(kinds) > 0 && !slices.Contains(kinds, f.name):
		case f.name == fullDisk && r.site.noDisk != nil:
			skipped = append(skipped, fmt.Sprintf("%s: %v", f.name, r.site.noDisk))
		default:
			deck = append(deck, f)
		}
	}
	for len(plan) < count && len(deck) > 0 {
		r.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		plan = append(plan, deck[:min(len(deck), count-len(plan))]...)
	}
	return plan, skipped
}

// strike starts the hosts and carries out the plan. After each fault they must recover by themselves.
func (r *round) strike(ctx context.Context, plan []fault, done map[string]int) error {
	for i, name := range []string{"a", "b"} {
		// In a cluster each host prefers another node.
		turn := min(i, max(len(r.site.urls)-1, 0))
		w, err := newWire(slices.Concat(r.site.urls[turn:], r.site.urls[:turn]))
		if r.hosts = append(r.hosts, &host{name: name, wire: w}); err != nil {
			return err
		}
	}
	if err := r.start(ctx, r.hosts...); err != nil {
		return err
	}
	if err := r.recovered(ctx, r.hosts...); err != nil {
		return err
	}
	for i, f := range plan {
		began := time.Now()
		err := f.inject(r, ctx)
		if err == nil {
			err = r.recovered(ctx, r.hosts...)
		}
		if err != nil {
			return fmt.Errorf("fault %d, %s: %w", i+1, f.name, err)
		}
		done[f.name]++
		open, closed := r.counts()
		r.logf("%-8s %3d/%d %-14s %5.1fs  %d ended, %d open", r.site.name, i+1, len(plan), f.name, time.Since(began).Seconds(), closed, open)
	}
	r.unsent.Add(int64(r.quota))
	return nil
}

// load starts a fault's share of the traffic, and returns while it is in full flow.
func (r *round) load(ctx context.Context) error {
	if err := r.awaitBacklog(ctx, r.quota); err != nil {
		return err
	}
	_, before := r.counts()
	enough := before + r.quota/10 + r.random.IntN(r.quota/4+1)
	r.unsent.Add(int64(r.quota))
	for deadline := time.Now().Add(r.patience); ctx.Err() == nil; pause(ctx, tick/25) {
		if _, closed := r.counts(); closed >= enough {
			return nil
		} else if time.Now().After(deadline) {
			return errors.New("gave up waiting for the traffic to flow")
		}
	}
	return ctx.Err()
}

func (r *round) settle(ctx context.Context) error {
	return cmp.Or(r.awaitBacklog(ctx, 0), r.awaitVictim(ctx, 0))
}

// awaitBacklog waits until no more than some messages are open, for as long as that draws nearer.
func (r *round) awaitBacklog(ctx context.Context, most int) error {
	for least := math.MaxInt; least > most; {
		err := r.await(ctx, "messages to end", func(context.Context) error {
			unsent := int(r.unsent.Load()) // first, since a message is open before it counts as sent
			open, _ := r.counts()
			if open+unsent >= least {
				return fmt.Errorf("%d are open, and %d unsent", open, unsent)
			}
			least = open + unsent
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// await waits until try returns nil. It fails when patience runs out, or a host ends by itself.
func (r *round) await(ctx context.Context, what string, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	var last error
	for ; ctx.Err() == nil; pause(ctx, tick) {
		for _, h := range r.hosts {
			if h.Host != nil && h.alive() != nil {
				return h.alive()
			}
		}
		if err := try(ctx); err == nil {
			return nil
		} else if last == nil || ctx.Err() == nil {
			last = err
		}
	}
	return fmt.Errorf("gave up waiting for %s: %w", what, errors.Join(last, ctx.Err()))
}

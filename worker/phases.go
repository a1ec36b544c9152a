package worker

import (
	"context"
	"time"
)

// phases are the three things that a drain ends, one after another. Ending one ends those before it.
type phases struct {
	intake   context.Context // messages may start
	handling context.Context // handlers may run
	settling context.Context // verdicts may be carried out

	endIntake, endHandling, endSettling context.CancelFunc
}

func newPhases() phases {
	var p phases
	p.settling, p.endSettling = context.WithCancel(context.Background())
	p.handling, p.endHandling = context.WithCancel(p.settling)
	p.intake, p.endIntake = context.WithCancel(p.handling)
	return p
}

// child returns phases that end with these, and can also be ended alone.
func (p *phases) child() (child phases, end func()) {
	child.intake, child.endIntake = context.WithCancel(p.intake)
	child.handling, child.endHandling = context.WithCancel(p.handling)
	child.settling, child.endSettling = context.WithCancel(p.settling)
	return child, func() {
		child.endIntake()
		child.endHandling()
		child.endSettling()
	}
}

// grace is how long the broker gets for each last step of a drain: to confirm what finished handlers
// sent, to take the acknowledgements, and to erase notes.
const grace = 2 * time.Second

// drain ends the intake, and the later phases as time runs out. It returns when over is closed.
func (p *phases) drain(ctx context.Context, over <-chan struct{}) {
	p.endIntake()
	select {
	case <-over:
		return
	case <-ctx.Done():
	}
	p.endHandling()
	defer time.AfterFunc(grace, p.endSettling).Stop()
	<-over
}

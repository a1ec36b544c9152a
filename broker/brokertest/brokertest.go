// Package brokertest is the suite that every driver passes: one scenario for each promise of
// package broker, run side by side against one real broker, each on queues of its own.
package brokertest

import (
	"testing"

	"github.com/wasmworker/wasmworker/broker"
)

// Driver tells the suite how to reach one running broker. Each function makes a new connection, as
// another host would, and the suite closes it. The scenarios that need a field left empty do not run.
type Driver struct {
	// Open is required.
	Open func(t *testing.T) broker.Broker
	// OpenNoDeclare opens a driver that is told not to declare.
	OpenNoDeclare func(t *testing.T) broker.Broker
	// OpenFragile also returns a function that breaks the driver's connections without a goodbye, as
	// the death of its host would, and lets it make new ones. See [Proxy].
	OpenFragile func(t *testing.T) (b broker.Broker, cut func())
	// LargeBody is the size of a body near the broker's limit that it takes.
	LargeBody int
	// TooLargeBody is the size of one that it never takes.
	TooLargeBody int
}

type scenario struct {
	name string
	run  func(*scene)
}

// Run runs every scenario as a parallel subtest of t. They end after Run returns, so stop the broker
// in t.Cleanup.
func Run(t *testing.T, driver Driver) {
	for _, s := range driver.scenarios() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.run(newScene(t, driver))
		})
	}
}

func (d Driver) scenarios() []scenario {
	all := []scenario{
		{"HealthUntilClosed", healthUntilClosed},
		{"CallsEndWithTheirContext", callsEndWithTheirContext},
		{"InterruptedCallsLeaveNothing", interruptedCallsLeaveNothing},
		{"Connections", connections},

		{"MakingWhatExists", makingWhatExists},
		{"MissingQueue", missingQueue},
		{"MissingExchange", missingExchange},
		{"NamesStayText", namesStayText},
		{"Purge", purge},
		{"DeleteQueue", deleteQueue},
		{"Queues", queues},
		{"DirectExchange", directExchange},
		{"FanoutExchange", fanoutExchange},
		{"TopicExchange", topicExchange},

		{"EveryFieldTravels", everyFieldTravels},
		{"ValuesStayText", valuesStayText},
		{"SameIDTwice", sameIDTwice},
		{"CopyKeepsItsOrigin", copyKeepsItsOrigin},
		{"CallsKeepTheirOrder", callsKeepTheirOrder},
		{"ConcurrentPublishers", concurrentPublishers},
		{"OneCallToManyQueues", oneCallToManyQueues},
		{"FailureSparesOtherCalls", failureSparesOtherCalls},
		{"DelayIsNeverEarly", delayIsNeverEarly},
		{"ShortDelayPassesLong", shortDelayPassesLong},
		{"DelayedAreNeverInvisible", delayedAreNeverInvisible},
		{"DelayPastTheLimit", delayPastTheLimit},

		{"AckRemoves", ackRemoves},
		{"SubscribeOutlivesItsContext", subscribeOutlivesItsContext},
		{"PrefetchBounds", prefetchBounds},
		{"SetPrefetch", setPrefetch},
		{"StopEndsTheIntake", stopEndsTheIntake},
		{"UnacknowledgedReturn", unacknowledgedReturn},
		{"ClosingTheBrokerReturns", closingTheBrokerReturns},
		{"ReleaseNeverLoses", releaseNeverLoses},
		{"CompetingConsumers", competingConsumers},
		{"DeletedQueueEndsSubscription", deletedQueueEndsSubscription},

		{"ExclusiveTakeTurns", exclusiveTakeTurns(true)},
		{"ExclusiveTakeTurnsOnAPlainQueue", exclusiveTakeTurns(false)},
		{"ExclusivePrefetchIsFixed", exclusivePrefetchIsFixed},
		{"BrowseSparesOrder", browseSparesOrder},

		{"BrowseLosesNothing", browseLosesNothing},
		{"BrowseOwnedKeepsOrder", browseOwnedKeepsOrder},
		{"BrowseSkipsWhatIsHeld", browseSkipsWhatIsHeld},
		{"BrowseRemoves", browseRemoves},
		{"BrowseMoves", browseMoves},
		{"BrowseEndsWhereItBegan", browseEndsWhereItBegan},
		{"BrowseVisitorFails", browseVisitorFails},
		{"BrowseRemovalFails", browseRemovalFails},
		{"BrowseBesideAnother", browseBesideAnother},
	}
	if d.OpenNoDeclare != nil {
		all = append(all, scenario{"NoDeclareOnlyLooks", noDeclareOnlyLooks})
	}
	if d.OpenFragile != nil {
		all = append(all,
			scenario{"DeathRedelivers", deathRedelivers},
			scenario{"ExclusiveSurvivesDeath", exclusiveSurvivesDeath},
			scenario{"Reconnects", reconnects})
	}
	if d.LargeBody > 0 {
		all = append(all, scenario{"LargeBody", largeBody})
	}
	if d.TooLargeBody > 0 {
		all = append(all, scenario{"TooLargeBody", tooLargeBody})
	}
	return all
}

// Package script is what the chaos rig and its handler say to each other.
package script

// Script is a payload. It tells the handler what to do at each attempt, so its end is known beforehand.
type Script struct {
	N     int    // the message's number
	Fails int    `json:",omitempty"` // how many attempts fail first
	Crash bool   `json:",omitempty"` // they fail by a panic
	Wait  int    `json:",omitempty"` // the delay that they ask for, in milliseconds
	Call  string `json:",omitempty"` // a path of the rig's to call, until it answers
	// Reject makes the first attempt that does not fail a dead letter.
	Reject bool `json:",omitempty"`
}

// Rejected is the reason of a dead letter that a script asked for.
const Rejected = "Scripted"

// Output is the format of an output: the number, the attempt, the time in microseconds, and the host.
const Output = "%d %d %d %s"

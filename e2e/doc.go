// Package e2e tests the built binary as its users meet it, against real brokers.
package e2e

// Package monitoring holds alert rules and a dashboard, and the tests that run them on Prometheus.
package monitoring

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/worker"
)

// bare is a client, in this process, that does the broker work of a load and no more. It decodes
// nothing, logs nothing, and trusts the broker's confirms to come in order.
func (l *lab) bare(w load) *contender {
	client := bareAMQP
	if w.site = l.bareSite(w.site); w.site.queueType == "" {
		client = bareJetStream
	}
	return &contender{load: w, name: "bare client", start: func(w load) consumer {
		var settled atomic.Int64
		stops := []func(){web.CloseIdleConnections} // the next run starts with none, as a host does
		for range max(w.hosts, 1) {
			stops = append(stops, client(w, &settled))
		}
		return inProcess(&settled, stops...)
	}}
}

func inProcess(settled *atomic.Int64, stops ...func()) consumer {
	return consumer{settled: func() int { return int(settled.Load()) }, pids: []int{os.Getpid()}, stop: func() {
		for _, stop := range stops {
			stop()
		}
	}}
}

// isCopy reports whether a message has failed once, which the end of its envelope says.
func isCopy(body []byte) bool {
	return bytes.Contains(body[max(len(body)-200, 0):], []byte(`"RequeueCount":1`))
}

// copier returns what makes a copy's body, and the headers of each: the broker gets as much to store
// as the product gives it.
func copier(w load) (body func([]byte) []byte, headers map[string]any) {
	now := time.Now().UTC().Format(time.RFC3339Nano)
	switch w.handler {
	case retry:
		rest := fmt.Appendf(nil, `,"RequeueCount":1,"MessageId":%q,"EnqueuedAt":%q,"TraceId":null,"Version":1}`, worker.NewID(), now)
		return func(body []byte) []byte {
			if w.envelope {
				return slices.Concat(body[:bytes.LastIndex(body, []byte(`,"RequeueCount"`))], rest)
			}
			return slices.Concat([]byte(`{"Payload":`), body, rest)
		}, nil
	case reject:
		headers = map[string]any{
			worker.HeaderReason: "Rejected", worker.HeaderDescription: "", worker.HeaderQueue: w.queue(), worker.HeaderAttempts: "1",
			worker.HeaderModule: "sha256:" + strings.Repeat("5a", 32), worker.HeaderFailedAt: now,
			"wasmworker-exchange": "", "wasmworker-routing-key": w.queue(),
		}
	}
	return func(payload []byte) []byte { return payload }, headers
}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

func get(url string) {
	response, err := web.Get(url)
	rig.Check(err)
	rig.Check(response.Body.Close())
	if response.StatusCode != http.StatusOK {
		rig.Check(fmt.Errorf("%s answered %s", url, response.Status))
	}
}

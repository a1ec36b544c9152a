package main

import (
	"fmt"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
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
		var stops []func()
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

// again marks the copy of a message that has failed once.
const again = "again"

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

func get(url string) {
	response, err := web.Get(url)
	rig.Check(err)
	rig.Check(response.Body.Close())
	if response.StatusCode != http.StatusOK {
		rig.Check(fmt.Errorf("%s answered %s", url, response.Status))
	}
}

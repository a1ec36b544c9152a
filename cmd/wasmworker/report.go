package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/deadletter"
)

// A report is the result of one run.
type report struct {
	Verdict        string      `json:"verdict"`
	Reason         string      `json:"reason"`
	Description    string      `json:"description"`
	Output         string      `json:"output"`
	OutputEncoding string      `json:"output_encoding"`
	Stack          string      `json:"stack,omitempty"`
	RetryAfter     float64     `json:"retry_after_seconds,omitempty"`
	Published      []published `json:"published,omitempty"`
	Seconds        float64     `json:"seconds"`
	CPUSeconds     float64     `json:"cpu_seconds"`
	Memory         int64       `json:"memory_bytes"`
}

type published struct {
	Queue           string            `json:"queue,omitempty"`
	Exchange        string            `json:"exchange,omitempty"`
	RoutingKey      string            `json:"routing_key,omitempty"`
	Delay           float64           `json:"delay_seconds,omitempty"`
	Headers         map[string]string `json:"headers,omitempty"`
	Payload         string            `json:"payload"`
	PayloadEncoding string            `json:"payload_encoding"`
}

func newReport(result *abi.Result, took time.Duration) *report {
	r := &report{
		Verdict: result.Verdict.String(), Reason: result.Reason, Description: result.Description, Stack: result.Stack,
		RetryAfter: result.RetryAfter.Seconds(), Seconds: took.Seconds(), CPUSeconds: result.CPU.Seconds(), Memory: result.Memory,
	}
	if result.Verdict == abi.DeadLetter {
		r.Reason = cmp.Or(r.Reason, abi.ReasonRejected)
	}
	r.Output, r.OutputEncoding = deadletter.EncodeBytes(result.Output)
	if result.Verdict != abi.Ack {
		return r
	}
	for _, p := range result.Published {
		shown := published{Queue: p.Queue, Exchange: p.Exchange, RoutingKey: p.RoutingKey, Delay: p.Delay.Seconds(), Headers: map[string]string{}}
		for _, f := range p.Headers {
			shown.Headers[f.Name] = f.Value
		}
		shown.Payload, shown.PayloadEncoding = deadletter.EncodeBytes(p.Body)
		r.Published = append(r.Published, shown)
	}
	return r
}

func (r *report) print(out *printer) {
	out.field("verdict", r.Verdict)
	out.field("reason", r.Reason)
	out.field("description", r.Description)
	if r.RetryAfter > 0 {
		out.field("retry after", seconds(r.RetryAfter))
	}
	out.field("stack", r.Stack)
	out.field(strings.TrimSuffix("output "+r.OutputEncoding, " string"), r.Output)
	for _, p := range r.Published {
		to := "to queue " + p.Queue
		if p.Queue == "" {
			to = fmt.Sprintf("to exchange %s under %q", p.Exchange, p.RoutingKey)
		}
		if p.Delay > 0 {
			to += " after " + seconds(p.Delay)
		}
		out.field("publishes", to+": "+p.Payload)
	}
	out.field("time", fmt.Sprintf("%s, %s of it on the CPU", seconds(r.Seconds), seconds(r.CPUSeconds)))
	out.field("memory", config.Size(r.Memory).String())
}

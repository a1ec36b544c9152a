package worker

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
)

// The W3C headers that carry a trace.
const (
	headerTraceParent = "traceparent"
	headerTraceState  = "tracestate"
)

// traceID takes the trace's id from a traceparent: version-trace-parent-flags.
func traceID(parent string) string {
	if len(parent) < 55 || parent[2] != '-' || parent[35] != '-' {
		return ""
	}
	return parent[3:35]
}

// carrier lets a propagator read and write a message's headers.
type carrier struct{ *broker.Message }

func (c carrier) Get(name string) string { return c.Header(name) }
func (c carrier) Keys() []string         { return []string{headerTraceParent, headerTraceState} }

func (c carrier) Set(name, value string) {
	if c.Headers == nil {
		c.Headers = map[string]any{}
	}
	c.Headers[name] = value
}

// traced gives each attempt a span, by OpenTelemetry's conventions for messaging. The attempts of a
// message are all children of its producer's span, and what they call and send are their children.
type traced struct {
	*session
	next step
}

func (t traced) step(j *job) (decision, error) {
	headers := carrier{&j.delivery.Message}
	parent := propagation.TraceContext{}.Extract(t.handling, headers)
	attributes := t.spanAttributes("process", t.config.Queue, &j.delivery.Message)
	ctx, span := t.config.Tracer.Start(parent, "process "+t.config.Queue, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		append(attributes,
			attribute.String("messaging.message.id", j.message.ID),
			attribute.String("wasmworker.worker", t.config.Name),
			attribute.Int("wasmworker.attempt", j.message.Attempt),
		)...))
	defer span.End()
	if !trace.SpanContextFromContext(parent).IsValid() {
		propagation.TraceContext{}.Inject(ctx, headers) // the trace starts here, and retries must find it
	}
	if j.traced = ctx; j.message.TraceID == "" {
		j.message.TraceID = span.SpanContext().TraceID().String()
	}

	d, err := t.next(j)
	switch {
	case err != nil:
		span.SetAttributes(attribute.String("wasmworker.outcome", "released"))
	case d.action == abi.Ack:
		span.SetAttributes(attribute.String("wasmworker.outcome", "ack"), attribute.Bool("wasmworker.duplicate", d == duplicate))
	default:
		span.SetAttributes(attribute.String("wasmworker.outcome", d.action.String()), attribute.String("error.type", errorType(d.reason)))
		span.SetStatus(codes.Error, clip(d.failure(), maxText))
	}
	return d, err
}

func errorType(reason string) string {
	if reason == "" {
		return "_OTHER"
	}
	return clip(reason, maxReason)
}

func (s *session) spanAttributes(operation, destination string, m *broker.Message) []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		attribute.String("messaging.system", s.config.System),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
		attribute.String("messaging.destination.name", destination),
		attribute.Int("messaging.message.body.size", len(m.Body)),
	}
	if m.CorrelationID != "" {
		attributes = append(attributes, attribute.String("messaging.message.conversation_id", m.CorrelationID))
	}
	return attributes
}

// traceSending starts a span for each thing that a job sends, and names it in the thing's headers.
func (s *session) traceSending(j *job, publications []broker.Publication) (end func(error)) {
	if j.traced == nil {
		return func(error) {}
	}
	spans := make([]trace.Span, len(publications))
	for i := range publications {
		p := &publications[i]
		destination := p.To.Queue + p.To.Exchange
		attributes := append(s.spanAttributes("send", destination, &p.Message), attribute.String("messaging.message.id", p.ID))
		var ctx context.Context
		ctx, spans[i] = s.config.Tracer.Start(j.traced, "send "+destination, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(attributes...))
		propagation.TraceContext{}.Inject(ctx, carrier{&p.Message})
	}
	return func(err error) {
		for _, span := range spans {
			if err != nil {
				span.SetStatus(codes.Error, err.Error())
			}
			span.End()
		}
	}
}

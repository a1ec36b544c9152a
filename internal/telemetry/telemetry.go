// Package telemetry sets up tracing from the standard OTEL_ variables.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Start returns a tracer, or nil if no variable asks for one. stop sends the last spans.
func Start(ctx context.Context, log *slog.Logger) (_ trace.Tracer, stop func(), err error) {
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return nil, func() {}, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing", "error", err) }))
	about, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "wasmworker")), resource.WithFromEnv(), resource.WithTelemetrySDK())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(about))
	return provider.Tracer("wasmworker"), func() {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not sent", "error", err)
		}
	}, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	variable := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	kind := variable("TRACES_EXPORTER")
	if kind == "" && variable("EXPORTER_OTLP_ENDPOINT")+variable("EXPORTER_OTLP_TRACES_ENDPOINT") != "" {
		kind = "otlp"
	}
	protocol := cmp.Or(variable("EXPORTER_OTLP_TRACES_PROTOCOL"), variable("EXPORTER_OTLP_PROTOCOL"), "http/protobuf")
	switch {
	case kind == "" || kind == "none" || variable("SDK_DISABLED") == "true":
		return nil, nil
	case kind == "console":
		return stdouttrace.New(stdouttrace.WithWriter(os.Stderr))
	case kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %q is not one of otlp, console, none", kind)
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	case strings.HasPrefix(protocol, "http/"):
		return otlptracehttp.New(ctx)
	}
	return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL: %q is not one of http/protobuf, grpc", protocol)
}

// WrapHTTP returns what gives each of a handler's requests a span, or nil if tracer is. The span has
// the server but not the URL, which the usual instrumentation records and which may hold a secret.
func WrapHTTP(tracer trace.Tracer) func(http.RoundTripper) http.RoundTripper {
	if tracer == nil {
		return nil
	}
	return func(next http.RoundTripper) http.RoundTripper { return transport{tracer, next} }
}

type transport struct {
	tracer trace.Tracer
	next   http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	method := fmt.Sprintf("%.16s", request.Method)
	ctx, span := t.tracer.Start(request.Context(), method, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("http.request.method", method), attribute.String("server.address", request.URL.Hostname())))
	defer span.End()
	request = request.Clone(ctx)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	response, err := t.next.RoundTrip(request)
	if err == nil {
		span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
	}
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		span.SetStatus(codes.Error, "")
	}
	return response, err
}

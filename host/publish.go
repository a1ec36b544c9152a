package host

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmworker/wasmworker/abi"
)

const (
	maxPublications = 1000 // by one message
	maxShortString  = 255  // what AMQP allows a name, key or id
)

// Headers that a broker or the worker acts on are not a handler's to set: RabbitMQ routes by CC and BCC,
// past any list of queues, and the others steer retries, duplicates and streams.
var (
	reservedHeaders  = []string{"cc", "bcc", "x-death", "x-delivery-count", "x-acquired-count"}
	reservedPrefixes = []string{"wasmworker-", "nats-"}
)

func (in *instance) publish(a []uint64) (int32, error) {
	list, body := in.Bytes(a[0], a[1]), in.Bytes(a[2], a[3])
	fields, err := parseFields(list)
	if err != nil {
		return 0, err
	}
	p, err := publicationOf(fields)
	if err != nil {
		return 0, err
	}
	// A field costs the host more than its few bytes.
	size := in.publishedBytes + len(list) + 32*len(fields) + len(body)
	switch target := cmp.Or(p.Queue, p.Exchange); {
	case !slices.Contains(in.module.allowPublish, target):
		return 0, refuse(abi.StatusDenied, "publishing to %q is not allowed; add it to allow.publish", target)
	case len(in.published) == maxPublications:
		return 0, refuse(abi.StatusTooLarge, "a message may publish %d others", maxPublications)
	case size > in.module.output:
		return 0, refuse(abi.StatusTooLarge, "a message may publish %s", formatBytes(int64(in.module.output)))
	}
	p.Body = in.clone(body)
	in.published, in.publishedBytes = append(in.published, p), size
	return 0, nil
}

func publicationOf(fields []abi.Field) (p abi.Publication, err error) {
	var priority, delay string
	arguments := map[string]*string{
		abi.FieldQueue: &p.Queue, abi.FieldExchange: &p.Exchange, abi.FieldRoutingKey: &p.RoutingKey,
		abi.FieldCorrelationID: &p.CorrelationID, abi.FieldContentType: &p.ContentType,
		abi.FieldPriority: &priority, abi.FieldDelay: &delay,
	}
	for _, f := range fields {
		argument := arguments[f.Name]
		switch {
		case argument == nil:
			if err := checkHeaderName(f.Name); err != nil {
				return p, err
			}
			p.Headers = append(p.Headers, f)
		case len(f.Value) > maxShortString:
			return p, refuse(abi.StatusTooLarge, "%s is longer than %d bytes", f.Name, maxShortString)
		default:
			*argument = f.Value
		}
	}
	if (p.Queue == "") == (p.Exchange == "") || p.Queue != "" && p.RoutingKey != "" {
		return p, refuse(abi.StatusInvalid, "give either a queue, or an exchange with a routing key")
	}
	level, err := strconv.ParseUint(cmp.Or(priority, "0"), 10, 8)
	if err != nil {
		return p, refuse(abi.StatusInvalid, "the priority must be from 0 to 255")
	}
	ms, err := strconv.ParseUint(cmp.Or(delay, "0"), 10, 63)
	if err != nil {
		return p, refuse(abi.StatusInvalid, "the delay must be a whole number of milliseconds, and not negative")
	}
	p.Priority, p.Delay = uint8(level), milliseconds(int64(ms))
	return p, nil
}

func checkHeaderName(name string) error {
	if name == "" || len(name) > maxShortString ||
		strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == ':' }) {
		return refuse(abi.StatusInvalid, "%.64q is neither an argument nor the name of a header", name)
	}
	lower := strings.ToLower(name)
	if slices.Contains(reservedHeaders, lower) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(lower, prefix) }) {
		return refuse(abi.StatusInvalid, "the header %s is reserved for the host and the broker; leave it out", name)
	}
	return nil
}

package rabbitmq

import (
	"cmp"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// plain turns the client library's tables into maps, in place, so that callers need not know it.
func plain(value any) any {
	switch v := value.(type) {
	case amqp.Table:
		for name, inner := range v {
			v[name] = plain(inner)
		}
		return map[string]any(v)
	case []any:
		for i, inner := range v {
			v[i] = plain(inner)
		}
	}
	return value
}

// field returns a header's value as the client library wants it, and its size on the wire. It changes
// nothing that it is given.
func field(value any, depth int) (any, int, error) {
	switch v := value.(type) {
	case nil:
		return nil, 1, nil
	case bool, int8, uint8:
		return value, 2, nil
	case int16, uint16:
		return value, 3, nil
	case int32, uint32:
		return value, 5, nil
	case float32:
		return value, 5, checkFinite(float64(v))
	case float64:
		return value, 9, checkFinite(v)
	case amqp.Decimal:
		return value, 6, nil
	case int64, time.Time:
		return value, 9, nil
	case string:
		return value, 5 + len(v), nil
	case []byte:
		return value, 5 + len(v), nil
	case int:
		return int64(v), 9, nil // the library would cut it to 32 bits
	case uint:
		return field(uint64(v), depth)
	case uint64:
		if v <= math.MaxInt64 {
			return int64(v), 9, nil
		}
	case []string:
		return array(v, depth)
	case []any:
		return array(v, depth)
	case map[string]string:
		return table(v, depth)
	case map[string]any:
		return table(v, depth)
	case amqp.Table:
		return table(v, depth)
	}
	return nil, 0, fmt.Errorf("this %T is %w", value, broker.ErrInvalid)
}

// checkFinite refuses the numbers that Erlang does not have, for which the broker closes the connection.
func checkFinite(number float64) error {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return fmt.Errorf("%v is %w", number, broker.ErrInvalid)
	}
	return nil
}

func array[T any](values []T, depth int) (any, int, error) {
	if err := checkContainer(len(values), depth); err != nil {
		return nil, 0, err
	}
	out, total := make([]any, len(values)), 5
	for i, inner := range values {
		value, size, err := field(inner, depth+1)
		if err != nil {
			return nil, 0, err
		}
		out[i], total = value, total+size
	}
	return out, total, nil
}

func table[T any](values map[string]T, depth int) (any, int, error) {
	if err := checkContainer(len(values), depth); err != nil {
		return nil, 0, err
	}
	out, total := make(amqp.Table, len(values)), 5
	for name, inner := range values {
		value, size, err := field(inner, depth+1)
		if err = cmp.Or(err, checkShort("the name", name)); err != nil {
			return nil, 0, err
		}
		out[name], total = value, total+1+len(name)+size
	}
	return out, total, nil
}

func checkContainer(elements, depth int) error {
	if elements > maxElements || depth >= maxDepth {
		return fmt.Errorf("a value with over %d elements or %d levels is %w", maxElements, maxDepth, broker.ErrTooLarge)
	}
	return nil
}

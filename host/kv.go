package host

import (
	"context"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

const (
	maxKey    = 512
	maxValue  = 512 << 10
	maxStored = 16 << 20 // by one message
	maxTTL    = 100 * 365 * 24 * time.Hour
)

// key checks the grant, and the key that every key-value call starts with.
func (in *instance) key(a []uint64) (string, error) {
	switch key := in.Bytes(a[0], a[1]); {
	case in.module.kv == nil:
		return "", refuse(abi.StatusDenied, "key-value calls are not allowed; set allow.kv to true")
	case len(key) == 0:
		return "", refuse(abi.StatusInvalid, "the key is empty")
	case len(key) > maxKey:
		return "", refuse(abi.StatusTooLarge, "the key is longer than %d bytes", maxKey)
	default:
		return string(key), nil
	}
}

// record checks the arguments of kv_set and kv_add.
func (in *instance) record(a []uint64) (key string, value []byte, ttl time.Duration, err error) {
	value = in.Bytes(a[2], a[3])
	switch key, err = in.key(a); {
	case err != nil:
	case int64(a[4]) < 0:
		err = refuse(abi.StatusInvalid, "the time to live is negative")
	case len(value) > maxValue:
		err = refuse(abi.StatusTooLarge, "the value is longer than %s", formatBytes(maxValue))
	case in.storedBytes+len(value) > maxStored:
		err = refuse(abi.StatusTooLarge, "a message may store %s", formatBytes(maxStored))
	default:
		in.storedBytes += len(value)
		return key, in.clone(value), min(milliseconds(int64(a[4])), maxTTL), nil
	}
	return "", nil, 0, err
}

func (in *instance) kvGet(a []uint64) (found int32, err error) {
	key, err := in.key(a)
	if err != nil {
		return 0, err
	}
	err = in.outside(func(ctx context.Context) (err error) {
		in.reply, err = in.module.kv.Get(ctx, key)
		return err
	})
	if in.reply != nil {
		found = 1
	}
	return found, err
}

func (in *instance) kvSet(a []uint64) (int32, error) {
	key, value, ttl, err := in.record(a)
	if err != nil {
		return 0, err
	}
	return 0, in.outside(func(ctx context.Context) error { return in.module.kv.Set(ctx, key, value, ttl) })
}

func (in *instance) kvAdd(a []uint64) (added int32, err error) {
	key, value, ttl, err := in.record(a)
	if err != nil {
		return 0, err
	}
	err = in.outside(func(ctx context.Context) error {
		swapped, _, err := in.module.kv.Swap(ctx, key, nil, value, ttl)
		if swapped {
			added = 1
		}
		return err
	})
	return added, err
}

func (in *instance) kvDelete(a []uint64) (int32, error) {
	key, err := in.key(a)
	if err != nil {
		return 0, err
	}
	return 0, in.outside(func(ctx context.Context) error { return in.module.kv.Set(ctx, key, nil, 0) })
}

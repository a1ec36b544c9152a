package nats

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func FuzzHeaders(f *testing.F) {
	for _, text := range []string{"", "%", "%41", " a ", "a\r\nb: c", "Nats-Rollup", "xNats-", "Wasmworker.Id", "Status", "\xff"} {
		f.Add(text, text, "id")
		f.Add("name", "value", text)
	}
	f.Fuzz(func(t *testing.T, name, value, id string) {
		m := broker.Message{ID: id, RoutingKey: "k", Headers: map[string]any{name: value}}
		h := encodeHeaders(&m).into(nats.Header{})
		wire := bytes.NewBufferString("NATS/1.0\r\n")
		require.NoError(t, http.Header(h).Write(wire))
		wire.WriteString("\r\n")
		require.Equal(t, wire.Len(), encodeHeaders(&m).size())
		require.NotContains(t, wire.String(), serverPrefix)
		read, err := nats.DecodeHeadersMsg(wire.Bytes())
		require.NoError(t, err)
		require.Equal(t, m, decode("q", read, nil))

		require.Equal(t, name, unescape(token(name)))
		require.False(t, token(name) == "" || strings.ContainsAny(token(name), ".*> \t\r\n"))
		decode("q", nats.Header{name: {value}, escapedHeader: {id}}, nil) // whatever a plain client sends
	})
}

func FuzzReply(f *testing.F) {
	f.Add("$JS.ACK.s.c.x", uint64(1), uint64(2), uint64(3))
	f.Fuzz(func(t *testing.T, junk string, count, seq, tag uint64) {
		parseReply(junk)
		for _, start := range []string{"$JS.ACK.s.c", "$JS.ACK._.account.s.c"} {
			c, s, g, ok := parseReply(fmt.Sprintf("%s.%d.%d.%d.1800000000.0", start, count, seq, tag))
			require.Equal(t, []uint64{count, seq, tag}, []uint64{c, s, g})
			require.Equal(t, min(count, seq, tag) > 0, ok)
		}
	})
}

func FuzzTopic(f *testing.F) {
	f.Add("#.a.#.b", "a.a.b.b")
	f.Add("*.#.*", "a")
	f.Add("#.#", "")
	var slow func(pattern, key []string) bool
	slow = func(pattern, key []string) bool {
		switch {
		case len(pattern) == 0:
			return len(key) == 0
		case pattern[0] == "#":
			return slow(pattern[1:], key) || len(key) > 0 && slow(pattern, key[1:])
		}
		return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && slow(pattern[1:], key[1:])
	}
	f.Fuzz(func(t *testing.T, pattern, key string) {
		pattern, key = pattern[:min(len(pattern), 16)], key[:min(len(key), 16)]
		require.Equal(t, slow(words(pattern), words(key)), matches(broker.Topic, pattern, key))
	})
}

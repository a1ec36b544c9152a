package main

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheArchiveIsFresh(t *testing.T) {
	const guests = "../.."
	want, err := sourceDigest(guests)
	require.NoError(t, err)
	file, err := os.Open(filepath.Join(guests, archive))
	require.NoError(t, err)
	defer file.Close()
	packed, err := gzip.NewReader(file)
	require.NoError(t, err)
	require.Equal(t, want, packed.Comment, "%s is stale: run go generate ./guests", archive)
}

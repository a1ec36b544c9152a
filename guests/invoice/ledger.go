package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

type invoice struct {
	number   string
	customer customer
	issued   time.Time
	lines    []line
}

type customer struct{ name, email string }

type line struct {
	item            string
	quantity, cents int
}

var (
	errUnknown = errors.New("not in the ledger")
	errBusy    = errors.New("the ledger is busy")

	customers = []customer{
		{"Example Bakery", "accounts@bakery.example"},
		{"Example Freight", "payables@freight.example"},
		{"Example Studio", "office@studio.example"},
	}
	catalogue = []line{
		{item: "Copy paper, A4, box of 5 reams", cents: 2450},
		{item: "Toner cartridge, black", cents: 7900},
		{item: "Archive box", cents: 385},
		{item: "Shipping labels, roll of 500", cents: 1275},
		{item: "Desk lamp", cents: 4199},
	}
)

// lookUp stands in for an accounting system, so that the example needs none. It makes up the same
// invoice for the same id, and fails as a real one would. In every 100 ids,
//
//   - 2 are unknown: those that end in 00 or 50 (and so is any id below 1);
//   - 4 find it busy at the first attempt: those that end in 13, 38, 63 or 88;
//   - 1 finds it busy at the first two: the one that ends in 99.
func lookUp(id, attempt int) (*invoice, error) {
	switch {
	case id < 1 || id%50 == 0:
		return nil, fmt.Errorf("invoice %d is %w", id, errUnknown)
	case id%25 == 13 && attempt <= 1, id%100 == 99 && attempt <= 2:
		return nil, fmt.Errorf("looking up invoice %d: %w", id, errBusy)
	}
	random := rand.New(rand.NewPCG(uint64(id), 0))
	found := &invoice{
		number:   fmt.Sprintf("INV-%06d", id),
		customer: customers[random.IntN(len(customers))],
		issued:   time.Date(2026, time.January, 1+id%365, 0, 0, 0, 0, time.UTC),
	}
	for _, i := range random.Perm(len(catalogue))[:2+random.IntN(3)] {
		sold := catalogue[i]
		sold.quantity = 1 + random.IntN(12)
		found.lines = append(found.lines, sold)
	}
	return found, nil
}

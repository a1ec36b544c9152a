package main

import (
	"fmt"
	"strings"
	"time"
)

const (
	vatPercent = 20
	daysToPay  = 30
)

// render lays an invoice out as plain text, 64 columns wide.
func render(in *invoice) []byte {
	const row = "%-34s %5v %11s %11s\n"
	rule := strings.Repeat("-", 64) + "\n"

	page := fmt.Appendf(nil, "INVOICE %s\n\nBill to  %s <%s>\nIssued   %s\nDue      %s\n\n",
		in.number, in.customer.name, in.customer.email,
		in.issued.Format(time.DateOnly), in.issued.AddDate(0, 0, daysToPay).Format(time.DateOnly))
	page = append(fmt.Appendf(page, row, "Item", "Qty", "Price", "Amount"), rule...)
	net := 0
	for _, l := range in.lines {
		net += l.quantity * l.cents
		page = fmt.Appendf(page, row, l.item, l.quantity, money(l.cents), money(l.quantity*l.cents))
	}
	vat := (net*vatPercent + 50) / 100
	page = fmt.Appendf(append(page, rule...), row, "", "", "Net", money(net))
	page = fmt.Appendf(page, row, "", "", fmt.Sprintf("VAT %d%%", vatPercent), money(vat))
	return fmt.Appendf(page, row, "", "", "Total EUR", money(net+vat))
}

func money(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

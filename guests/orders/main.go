// Orders prices an order: it decodes about 1 KB of JSON, checks and adds up the items, and gives a
// receipt as its output. The benchmarks measure it, and each SDK has the same handler as an example.
package main

import (
	"fmt"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
)

type order struct {
	ID       string `json:"id"`
	PlacedAt string `json:"placedAt"`
	Currency string `json:"currency"`
	Customer struct {
		ID      int    `json:"id"`
		Name    string `json:"name"`
		Email   string `json:"email"`
		Tier    string `json:"tier"`
		Address struct {
			Street   string `json:"street"`
			City     string `json:"city"`
			Postcode string `json:"postcode"`
			Country  string `json:"country"`
		} `json:"address"`
	} `json:"customer"`
	Items []item   `json:"items"`
	Tags  []string `json:"tags"`
	Gift  bool     `json:"gift"`
	Note  string   `json:"note"`
}

type item struct {
	SKU       string `json:"sku"`
	Name      string `json:"name"`
	Quantity  int    `json:"quantity"`
	UnitCents int    `json:"unitCents"`
}

type receipt struct {
	Order      string `json:"order"`
	Units      int    `json:"units"`
	TotalCents int    `json:"totalCents"`
}

func price(_ *wasmworker.Message, o order) (receipt, error) {
	r := receipt{Order: o.ID}
	for _, it := range o.Items {
		if it.Quantity < 1 {
			return r, wasmworker.DeadLetter("BadQuantity", fmt.Errorf("%s has a quantity below 1", it.SKU))
		}
		r.Units += it.Quantity
		r.TotalCents += it.Quantity * it.UnitCents
	}
	if o.Customer.Tier == "gold" {
		r.TotalCents -= r.TotalCents / 10
	}
	return r, nil
}

func init() { wasmworker.HandleWithOutput(price) }

func main() {}

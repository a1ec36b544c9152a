package wasmhttp_test

import (
	"fmt"
	"io"
	"net/http"

	wasmworker "github.com/wasmworker/wasmworker/sdk/go"
	"github.com/wasmworker/wasmworker/sdk/go/wasmhttp"
	"github.com/wasmworker/wasmworker/sdk/go/wasmworkertest"
)

func Example() {
	wasmworker.HandleWithOutput(func(_ *wasmworker.Message, id int) ([]byte, error) {
		response, err := wasmhttp.Client.Get(fmt.Sprint("https://api.example/orders/", id))
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	})

	host := wasmworkertest.Host{HTTP: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Method, " ", r.URL.Path)
	})}
	fmt.Println(host.Run(wasmworkertest.Message{Payload: "7"}).Output)
	// Output: GET /orders/7
}

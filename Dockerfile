FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/wasmworker ./cmd/wasmworker \
 && mkdir -m 700 /out/data && mkdir -m 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/wasmworker /usr/local/bin/wasmworker
COPY --from=build --chown=65532:65532 /out/data /var/lib/wasmworker
COPY --from=build --chown=65532:65532 /out/tmp /tmp
USER 65532:65532
# Mount the config and the modules here.
WORKDIR /etc/wasmworker
ENV PATH=/usr/local/bin WASMWORKER_DATA_DIR=/var/lib/wasmworker WASMWORKER_HTTP__LISTEN=:9470
VOLUME /var/lib/wasmworker
EXPOSE 9470
# `docker stop` waits 10 s. Give it --timeout 45 for the default drain.
ENTRYPOINT ["wasmworker"]
CMD ["run"]

# promtool test rules alerts_test.yaml
#
# The worker "bad" has the trouble, and "ok" has what looks like it and must not fire.
rule_files: [alerts.yaml]
tests:
  - name: a host is down, and another only restarts
    interval: 1m
    input_series:
      - {series: 'up{job="wasmworker",instance="a"}', values: 1 0x9}
      - {series: 'up{job="wasmworker",instance="b"}', values: 1 0 1x8}
    alert_rule_test:
      - {eval_time: 2m, alertname: WasmworkerHostDown}
      - eval_time: 4m
        alertname: WasmworkerHostDown
        exp_alerts:
          - exp_labels: {severity: warning, job: wasmworker, instance: a}
            exp_annotations:
              summary: "The host a does not answer"
              action: "Read its log. Its messages go to the other hosts, or wait in their queues."

  - name: the last host goes
    interval: 1m
    input_series:
      - {series: 'up{job="wasmworker",instance="a"}', values: 0x10}
      - {series: 'up{job="wasmworker",instance="b"}', values: 1x4 0x5}
    alert_rule_test:
      - {eval_time: 6m, alertname: WasmworkerNoHosts}
      - eval_time: 8m
        alertname: WasmworkerNoHosts
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No host answers, so no other alert of wasmworker can fire"
              action: "Start a host, or name the scrape job wasmworker."

  - name: a worker is down, unless paused or served elsewhere
    interval: 1m
    input_series:
      - {series: 'queue_worker_running{worker="bad",instance="a"}', values: 0x5}
      - {series: 'queue_worker_paused{worker="bad",instance="a"}', values: 0x5}
      - {series: 'queue_worker_running{worker="ok",instance="a"}', values: 0x5}
      - {series: 'queue_worker_running{worker="ok",instance="b"}', values: 1x5}
      - {series: 'queue_worker_running{worker="paused",instance="a"}', values: 0x5}
      - {series: 'queue_worker_paused{worker="paused",instance="a"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: WasmworkerWorkerDown}
      - eval_time: 3m
        alertname: WasmworkerWorkerDown
        exp_alerts:
          - exp_labels: {severity: critical, worker: bad}
            exp_annotations:
              summary: "No host consumes the queue of bad"
              action: "/readyz names the cause."

  - name: one dead letter arrives, and a restart is none
    interval: 1m
    input_series:
      - {series: 'queue_worker_messages_dlq_total{worker="bad",instance="a"}', values: 0x14 1x20}
      - {series: 'queue_worker_messages_dlq_total{worker="ok",instance="a"}', values: 7x14 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: WasmworkerDeadLettersArriving}
      - eval_time: 16m
        alertname: WasmworkerDeadLettersArriving
        exp_alerts:
          - exp_labels: {severity: critical, worker: bad}
            exp_annotations:
              summary: "bad is making dead letters"
              action: "wasmworker dlq summary bad"
      - {eval_time: 27m, alertname: WasmworkerDeadLettersArriving}

  - name: a new host has dead letters at its first scrape
    interval: 1m
    input_series:
      - {series: 'queue_worker_messages_dlq_total{worker="bad",instance="a"}', values: _x5 400x20}
    alert_rule_test:
      - eval_time: 6m
        alertname: WasmworkerDeadLettersArriving
        exp_alerts:
          - exp_labels: {severity: critical, worker: bad}
            exp_annotations:
              summary: "bad is making dead letters"
              action: "wasmworker dlq summary bad"
      - {eval_time: 17m, alertname: WasmworkerDeadLettersArriving}

  - name: a missed scrape does not make old dead letters new
    interval: 1m
    input_series:
      - {series: 'queue_worker_messages_dlq_total{worker="ok",instance="a"}', values: 7x14 stale 7x20}
    alert_rule_test:
      - {eval_time: 25m, alertname: WasmworkerDeadLettersArriving}

  - name: dead letters wait, and two hosts do not double them
    interval: 1m
    input_series:
      - {series: 'queue_worker_dlq_depth{worker="bad",instance="a"}', values: 40x70}
      - {series: 'queue_worker_dlq_depth{worker="bad",instance="b"}', values: 40x70}
      - {series: 'queue_worker_dlq_depth{worker="ok",instance="a"}', values: 40x30 0x40}
    alert_rule_test:
      - {eval_time: 59m, alertname: WasmworkerDeadLettersWaiting}
      - eval_time: 61m
        alertname: WasmworkerDeadLettersWaiting
        exp_alerts:
          - exp_labels: {severity: warning, worker: bad}
            exp_annotations:
              summary: "bad has had dead letters for an hour, and has 40 now"
              action: "Mend the cause and replay them, or discard them."

  - name: a message is dropped
    interval: 1m
    input_series:
      - {series: 'queue_worker_messages_dropped_total{worker="bad",instance="a"}', values: 0x4 1x20}
      - {series: 'queue_worker_messages_dropped_total{worker="ok",instance="a"}', values: 3x25}
    alert_rule_test:
      - eval_time: 6m
        alertname: WasmworkerMessagesDropped
        exp_alerts:
          - exp_labels: {severity: warning, worker: bad}
            exp_annotations:
              summary: "bad is dropping messages"
              action: "They are not kept. The log has their ids and reasons."
      - {eval_time: 17m, alertname: WasmworkerMessagesDropped}

  - name: most attempts fail
    interval: 1m
    input_series:
      - {series: 'queue_worker_messages_processed_total{worker="bad",instance="a"}', values: 0x20}
      - {series: 'queue_worker_messages_requeued_total{worker="bad",instance="a"}', values: 0+60x20}
      - {series: 'queue_worker_messages_dlq_total{worker="bad",instance="a"}', values: 0x20}
      - {series: 'queue_worker_messages_dropped_total{worker="bad",instance="a"}', values: 0x20}
      - {series: 'queue_worker_messages_processed_total{worker="ok",instance="a"}', values: 0+600x20}
      - {series: 'queue_worker_messages_requeued_total{worker="ok",instance="a"}', values: 0+60x20}
      - {series: 'queue_worker_messages_dlq_total{worker="ok",instance="a"}', values: 0x20}
      - {series: 'queue_worker_messages_dropped_total{worker="ok",instance="a"}', values: 0x20}
      - {series: 'queue_worker_messages_processed_total{worker="idle",instance="a"}', values: 0x20}
      - {series: 'queue_worker_messages_requeued_total{worker="idle",instance="a"}', values: 0x20}
      - {series: 'queue_worker_messages_dlq_total{worker="idle",instance="a"}', values: 0x20}
      - {series: 'queue_worker_messages_dropped_total{worker="idle",instance="a"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: WasmworkerFailing}
      - eval_time: 15m
        alertname: WasmworkerFailing
        exp_alerts:
          - exp_labels: {severity: warning, worker: bad}
            exp_annotations:
              summary: "Most attempts of bad fail"
              action: "wasmworker logs bad"

  - name: a breaker stays open
    interval: 1m
    input_series:
      - {series: 'queue_worker_breaker_open{worker="bad",instance="a"}', values: 1x10}
      - {series: 'queue_worker_breaker_open{worker="ok",instance="a"}', values: 1x2 0x7}
    alert_rule_test:
      - {eval_time: 4m, alertname: WasmworkerBreakerOpen}
      - eval_time: 6m
        alertname: WasmworkerBreakerOpen
        exp_alerts:
          - exp_labels: {severity: critical, worker: bad}
            exp_annotations:
              summary: "The breaker of bad is open"
              action: "Mend what the handler depends on. The worker resumes by itself."

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - {series: 'queue_worker_paused{worker="bad",instance="a"}', values: 1x70}
      - {series: 'queue_worker_paused{worker="ok",instance="a"}', values: 1x30 0x40}
    alert_rule_test:
      - {eval_time: 59m, alertname: WasmworkerPaused}
      - eval_time: 61m
        alertname: WasmworkerPaused
        exp_alerts:
          - exp_labels: {severity: warning, worker: bad}
            exp_annotations:
              summary: "bad has been paused for an hour"
              action: "wasmworker resume bad"

  - name: a backlog grows
    interval: 1m
    input_series:
      - {series: 'queue_worker_backlog{worker="bad",instance="a"}', values: 5000+100x40}
      - {series: 'queue_worker_messages_processed_total{worker="bad",instance="a"}', values: 0+10x40}
      - {series: 'queue_worker_paused{worker="bad",instance="a"}', values: 0x40}
      - {series: 'queue_worker_breaker_open{worker="bad",instance="a"}', values: 0x40}
      - {series: 'queue_worker_backlog{worker="ok",instance="a"}', values: 50+1x40}
      - {series: 'queue_worker_messages_processed_total{worker="ok",instance="a"}', values: 0+600x40}
      - {series: 'queue_worker_paused{worker="ok",instance="a"}', values: 0x40}
      - {series: 'queue_worker_breaker_open{worker="ok",instance="a"}', values: 0x40}
      - {series: 'queue_worker_backlog{worker="draining",instance="a"}', values: 90000-100x40}
      - {series: 'queue_worker_messages_processed_total{worker="draining",instance="a"}', values: 0+100x40}
      - {series: 'queue_worker_paused{worker="draining",instance="a"}', values: 0x40}
      - {series: 'queue_worker_breaker_open{worker="draining",instance="a"}', values: 0x40}
      - {series: 'queue_worker_backlog{worker="paused",instance="a"}', values: 5000+100x40}
      - {series: 'queue_worker_messages_processed_total{worker="paused",instance="a"}', values: 0x40}
      - {series: 'queue_worker_paused{worker="paused",instance="a"}', values: 1x40}
      - {series: 'queue_worker_breaker_open{worker="paused",instance="a"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 10m, alertname: WasmworkerFallingBehind}
      - eval_time: 30m
        alertname: WasmworkerFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, worker: bad}
            exp_annotations:
              summary: "bad is falling behind, with 8000 messages waiting"
              action: "Raise its concurrency or its rate, or add a host."

  - name: publishes keep failing
    interval: 1m
    input_series:
      - {series: 'queue_worker_publish_errors_total{worker="bad",instance="a"}', values: 0+5x10}
      - {series: 'queue_worker_publish_errors_total{worker="ok",instance="a"}', values: 0 9x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: WasmworkerCannotPublish}
      - eval_time: 8m
        alertname: WasmworkerCannotPublish
        exp_alerts:
          - exp_labels: {severity: critical, worker: bad}
            exp_annotations:
              summary: "The broker does not take what bad publishes"
              action: "Look for a full queue, a full disk or a memory alarm. The messages are held meanwhile."

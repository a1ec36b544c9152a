# Prometheus alert rules for wasmworker. Name this file under rule_files, and the scrape job "wasmworker".
#
# Every host of a worker reports the depth of the same queues, so depths are taken with max, never sum.
groups:
  - name: wasmworker
    rules:
      - alert: WasmworkerHostDown
        expr: up{job="wasmworker"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The host {{ $labels.instance }} does not answer"
          action: "Read its log. Its messages go to the other hosts, or wait in their queues."

      - alert: WasmworkerNoHosts
        expr: absent(up{job="wasmworker"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No host answers, so no other alert of wasmworker can fire"
          action: "Start a host, or name the scrape job wasmworker."

      - alert: WasmworkerWorkerDown
        expr: >
          max by (job, worker, queue) (queue_worker_running) == 0
          unless min by (job, worker, queue) (queue_worker_paused) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No host consumes the queue of {{ $labels.worker }}"
          action: "/readyz names the cause."

      - alert: WasmworkerDeadLettersArriving
        # The second half sees a burst that was over before a new host's first scrape.
        expr: >
          sum by (job, worker, queue) (increase(queue_worker_messages_dlq_total[10m])) > 0
          or sum by (job, worker, queue) (
            queue_worker_messages_dlq_total unless count_over_time(queue_worker_messages_dlq_total[1h] offset 10m)
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.worker }} is making dead letters"
          action: "wasmworker dlq summary {{ $labels.worker }}"

      - alert: WasmworkerDeadLettersWaiting
        expr: max by (job, worker, queue) (queue_worker_dlq_depth) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} has had dead letters for an hour, and has {{ $value }} now"
          action: "Mend the cause and replay them, or discard them."

      - alert: WasmworkerMessagesDropped
        expr: sum by (job, worker, queue) (increase(queue_worker_messages_dropped_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} is dropping messages"
          action: "They are not kept. The log has their ids and reasons."

      - alert: WasmworkerFailing
        expr: >
          sum by (job, worker, queue) (
            rate(queue_worker_messages_requeued_total[5m]) + rate(queue_worker_messages_dlq_total[5m])
            + rate(queue_worker_messages_dropped_total[5m])
          ) > sum by (job, worker, queue) (rate(queue_worker_messages_processed_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Most attempts of {{ $labels.worker }} fail"
          action: "wasmworker logs {{ $labels.worker }}"

      - alert: WasmworkerBreakerOpen
        expr: max by (job, worker, queue) (queue_worker_breaker_open) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The breaker of {{ $labels.worker }} is open"
          action: "Mend what the handler depends on. The worker resumes by itself."

      - alert: WasmworkerPaused
        expr: max by (job, worker, queue) (queue_worker_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} has been paused for an hour"
          action: "wasmworker resume {{ $labels.worker }}"

      - alert: WasmworkerFallingBehind
        # More is waiting than the last 15 minutes got through, and the backlog is not shrinking.
        expr: >
          max by (job, worker, queue) (queue_worker_backlog)
            > sum by (job, worker, queue) (increase(queue_worker_messages_processed_total[15m]))
          and max by (job, worker, queue) (delta(queue_worker_backlog[15m])) >= 0
          unless max by (job, worker, queue) (queue_worker_paused + queue_worker_breaker_open) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} is falling behind, with {{ $value }} messages waiting"
          action: "Raise its concurrency or its rate, or add a host."

      - alert: WasmworkerCannotPublish
        expr: sum by (job, worker, queue) (increase(queue_worker_publish_errors_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The broker does not take what {{ $labels.worker }} publishes"
          action: "Look for a full queue, a full disk or a memory alarm. The messages are held meanwhile."

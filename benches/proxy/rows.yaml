# The tables of scripts/bench, and their targets. rows.rs and target.rs explain the keys.

- title: Relaying
  rows:
    - {name: relay/dubbo/1/64x1, relayed: true, items: 1, load: 64x1, beside: [haproxy], targets: [ratio_min: 1.5]}
    - {name: relay/dubbo/1/4x64, relayed: true, items: 1, load: 4x64, beside: [haproxy], targets: [ratio_min: 0.5]}
    - {name: relay/dubbo/100/64x1, relayed: true, load: 64x1, beside: [haproxy], targets: [ratio_min: 1.1]}
    - {name: relay/dubbo/100/4x64, relayed: true, load: 4x64, beside: [haproxy], targets: [ratio_min: 1.35]}
    - {name: relay/triple/300B/64x1, relayed: true, format: triple_protobuf, items: 1, load: 64x1, beside: [haproxy, nginx], targets: [ratio_min: 1.25]}
    - {name: relay/triple/300B/4x64, relayed: true, format: triple_protobuf, items: 1, load: 4x64, beside: [haproxy, nginx], targets: [ratio_min: 1]}
    - {name: relay/triple/20KB/64x1, relayed: true, format: triple_protobuf, load: 64x1, beside: [haproxy, nginx], targets: [ratio_min: 1.25]}
    - {name: relay/triple/20KB/4x64, relayed: true, format: triple_protobuf, load: 4x64, beside: [haproxy, nginx], targets: [ratio_min: 1]}
    - {name: relay/json-to-dubbo/1, relayed: true, format: json_to_dubbo, items: 1, beside: [triple_json], targets: [ratio_min: 0.5]}
    - {name: relay/json-to-dubbo/100, relayed: true, format: json_to_dubbo, beside: [triple_json]}

- title: Tracking
  rows:
    - {name: tracked/dubbo/hessian2, beside: [haproxy], targets: [ratio_min: 0.38]}
    - {name: tracked/dubbo/1-item, items: 1, history: 256MiB, beside: [haproxy], targets: [ratio_min: 0.9]}
    - {name: tracked/single/with-key, single: true, items: 1, history: 256MiB, route: {request: {key: item.id}}, beside: [batch], targets: [ratio_min: 1]}
    - {name: tracked/single/no-key, single: true, items: 1, history: 256MiB, beside: [batch], targets: [ratio_min: 1]}
    - {name: tracked/dubbo/1%-blocked, blocked_percent: 1, route: {resend: {rate: 1000000/s}}, beside: [haproxy], targets: [ratio_min: 0.15]}
    - {name: tracked/dubbo/fastjson2, format: dubbo_fastjson2, beside: [hessian2]}
    - {name: tracked/triple/hessian2, format: triple_hessian2, beside: [haproxy]}
    - {name: tracked/triple/fastjson2, format: triple_fastjson2, beside: [hessian2]}
    - {name: tracked/triple/protobuf, format: triple_protobuf, beside: [hessian2]}
    - {name: tracked/triple/json, format: triple_json, beside: [hessian2]}
    - {name: tracked/json-to-dubbo, format: json_to_dubbo, beside: [triple_json]}
    - {name: answer/merged, route: {answer: merged}, beside: [haproxy]}
    - {name: answer/merged/1%-blocked, blocked_percent: 1, expect: every_key, route: {answer: merged, resend: {rate: 1000000/s}}, beside: [haproxy], targets: [ratio_min: 0.12]}
    - {name: answer/accepted, expect: any_value, route: {answer: accepted}, beside: [haproxy]}
    - {name: answer/dedupe, route: {dedupe: 10m}, beside: [haproxy]}
    - {name: redis/cpu, measure: redis_cpu, targets: [{part: Redis, ratio_min: 5}, {part: Redis with its AOF rewrites, ratio_min: 3}]}
    - {name: redis/round-trips, measure: round_trips}
    - {name: reading, measure: reading, targets: [ratio_min: 5]}

- title: Latency
  rows:
    - name: latency
      measure: latency
      targets:
        - {part: p50 of one caller, time_max: 0ms}
        - {part: p99 at half load, time_max: 3ms}

- title: 10 million open items
  rows:
    - name: ledger
      measure: ledger
      open_items: 10000000
      route: {resend: {rate: 1000000/s}}
      targets:
        - {part: memory, memory_max: 100MiB}
        - {part: live calls, ratio_min: 0.9}
        - {part: ready after SIGKILL, time_max: 2s}

- title: 30 million receipts
  rows:
    - name: receipts/100-items
      measure: receipts
      open_items: 30000000
      targets: &receipts
        - {part: size, memory_max: 864MiB}
        - {part: a key, time_max: 20ms}
        - {part: part of a key, time_max: 2s}
    - {name: receipts/1-item, measure: receipts, items: 1, open_items: 30000000, targets: *receipts}

- title: 10,000 idle connections
  rows:
    - {name: idle/dubbo, measure: idle, relayed: true, load: 10000x1, targets: [memory_max: 100MiB]}
    - {name: idle/triple, measure: idle, relayed: true, format: triple_protobuf, load: 10000x1, targets: [memory_max: 100MiB]}

- title: Sizes and shapes
  rows:
    - {name: wide/1-item, items: 1, history: 64MiB}
    - {name: wide/10-items, items: 10, history: 64MiB}
    - {name: wide/100-items, history: 64MiB}
    - {name: wide/1000-items, items: 1000, history: 64MiB}
    - {name: wide/50000-items, items: 50000, load: 4x1, history: 256MiB, settings: {max_message: 16MiB}}
    - {name: wide/tiny-items, item: tiny, history: 64MiB}
    - {name: wide/100KB-items, item: large, items: 10, load: 16x1, history: 256MiB}
    - {name: wide/chinese, item: chinese, history: 64MiB}
    - {name: wide/deep, item: deep, history: 64MiB}
    - {name: wide/200-patterns, single: true, items: 1, routes: 200, history: 64MiB, route: {method: [save*, pu*]}, beside: [one_route]}
    - {name: wide/200-routes, routes: 200, history: 64MiB}

- title: An outage
  rows:
    - {name: drain, measure: drain, open_items: 1000000, route: {resend: {rate: 100000000/s}}}

- title: From a queue
  rows:
    - {name: queue/330B, measure: queue, open_items: 100000, history: 64MiB, targets: [ratio_min: 2]}
    - {name: queue/4KB, measure: queue, open_items: 30000, message_bytes: 4000, history: 256MiB, targets: [ratio_min: 2]}

- title: A backlog under hard conditions
  rows:
    - {name: backlog/hot-key, measure: hot_key, items: 1, open_items: 20000, load: 4x500, targets: [{ratio_min: 0.33}]}
    - name: backlog/slow-provider
      measure: slow_provider
      blocked_percent: 1
      open_items: 1600000
      route: {resend: {rate: 2000/s}}
      targets: [{ratio_min: 0.95}]
    - name: backlog/far-redis
      measure: far_redis
      items: 1
      open_items: 10000
      expect: any_value
      route: {answer: accepted, order_by: item.id}
      targets: [{part: a value for each call, ratio_min: 0.5}, {part: "1,000 values", ratio_min: 0.5}]

- title: A second core
  rows:
    - {name: cores/relay/dubbo, measure: cores, relayed: true}
    - {name: cores/relay/triple, measure: cores, relayed: true, format: triple_protobuf}
    - {name: cores/tracked, measure: cores, history: 256MiB}

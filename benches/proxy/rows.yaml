# The rows of scripts/bench. docs/performance.md explains the keys.

- {name: relay/dubbo/1/64x1, measure: relay, items: 1, load: 64x1, beside: [haproxy]}
- {name: relay/dubbo/1/4x64, measure: relay, items: 1, load: 4x64, beside: [haproxy]}
- {name: relay/dubbo/100/64x1, measure: relay, load: 64x1, beside: [haproxy]}
- {name: relay/dubbo/100/4x64, measure: relay, load: 4x64, beside: [haproxy]}

- {name: relay/triple/300B/64x1, measure: relay, format: triple_protobuf, items: 1, load: 64x1, beside: [haproxy, nginx]}
- {name: relay/triple/300B/4x64, measure: relay, format: triple_protobuf, items: 1, load: 4x64, beside: [haproxy, nginx]}
- {name: relay/triple/20KB/64x1, measure: relay, format: triple_protobuf, load: 64x1, beside: [haproxy, nginx]}
- {name: relay/triple/20KB/4x64, measure: relay, format: triple_protobuf, load: 4x64, beside: [haproxy, nginx]}

- {name: tracked/dubbo/hessian2, measure: tracked, beside: [haproxy]}
- {name: tracked/dubbo/1%-blocked, measure: tracked, blocked_percent: 1, route: {resend: {rate: 1000000/s}}, beside: [haproxy]}
- {name: tracked/dubbo/fastjson2, measure: tracked, format: dubbo_fastjson2, beside: [hessian2]}

- {name: tracked/triple/hessian2, measure: tracked, format: triple_hessian2, beside: [haproxy]}
- {name: tracked/triple/fastjson2, measure: tracked, format: triple_fastjson2, beside: [hessian2]}
- {name: tracked/triple/protobuf, measure: tracked, format: triple_protobuf, beside: [hessian2]}
- {name: tracked/triple/json, measure: tracked, format: triple_json, beside: [hessian2]}

- {name: answer/merged, measure: tracked, route: {answer: merged}, beside: [haproxy]}
- {name: answer/merged/1%-blocked, measure: tracked, blocked_percent: 1, expect: every_key, route: {answer: merged, resend: {rate: 1000000/s}}, beside: [haproxy]}
- {name: answer/accepted, measure: tracked, expect: any_value, route: {answer: accepted}, beside: [haproxy]}
- {name: answer/dedupe, measure: tracked, route: {dedupe: 10m}, beside: [haproxy]}

- {name: redis/cpu, measure: redis_cpu}
- {name: redis/round-trips, measure: redis_round_trips}

- {name: operator, measure: operator, load: 8x1, route: {resend: {rate: 10000/s}}}

# Every step with every setting that 0.1.0 had. The retry marks of its write must stay the same.
name: all
steps:
  - {call: read, name: a, source: "in/a", where: x > 1}
  - {call: read, name: b, source: "in/b"}
  - {call: convert, name: a, source: a, casts: {x: int}, locale: de_DE, on_error: ignore, on_truncation: fail}
  - {call: convert, name: a, source: a, casts: [{column: x, to: date, format: dd/MM/yyyy}], locale: null}
  - {call: derive, name: a, source: a, on_error: ignore, drop: y, columns: {z: x + 1}}
  - {call: split, name: s, source: a, conditions: {big: x > 5}, on_null: ignore, on_error: fail}
  - {call: union, name: a, branches: [s.big, s.default], label: size}
  - {call: exact_lookup, name: a, source: a, reference: b, on: x, select: {p: q}, no_match: ignore, ignore: case, prefer: t}
  - {call: fill_nulls, name: a, source: a, defaults: {x: 1, q: {reference: b, on: x, otherwise: none}}, blanks: true}
  - call: fuzzy_lookup
    name: a
    source: a
    reference: b
    on: [n, {column: m, reference: o}]
    select: p
    threshold: 0.5
    max_matches: 2
    index: in/index
    delimiters: ","
    exhaustive: false
    timeout: 9
  - {call: fuzzy_group, name: g, source: a, on: n, threshold: auto, key: id, delimiters: ",", exhaustive: true}
  - {call: deduplicate, name: a, groups: g, rules: {n: latest}, latest_by: t}
  - call: repair
    name: a
    source: a
    key: id
    dependencies: {determinant: zip, dependent: city}
    discover: false
    columns: city
    max_size: 2
    fill: true
    min_confidence: 0.8
  - {call: sample_rows, name: a, source: a, n: 5, seed: 1, strata: x, per_stratum: true}
  - {call: sample_percent, name: a, source: a, percent: 5, key: id}
  - call: check
    name: gate
    source: a
    where: x > 2
    mask: n
    baseline: in/last.json
    rules:
      - {rule: not_null, column: x}
      - {rule: range, column: x, min: 1, max: 9}
      - {rule: values, column: c, one_of: [a, b]}
      - {rule: pattern, column: c, regex: "a+"}
      - {rule: key, columns: id}
      - {rule: inclusion, columns: x, superset: b}
      - {rule: condition, sql: x < 7}
      - {rule: row_count, min: 1}
  - call: profile
    name: p
    source: gate.good
    by: c
    exact: true
    requests: [{kind: null_ratio, column: x}, {kind: statistics}, {kind: candidate_key, columns: id}]
  - {call: write, source: p, to: "p.json"}

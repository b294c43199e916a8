# yaml-language-server: $schema=../job.schema.json
# If under 80% of the states are real ones, and over 99% of the ZIP codes are, take each state from its ZIP code.
name: state_from_zip
params:
  source: ${here}/customers.csv
  lake:

steps:
  - {call: read, name: customers, source: "${source}", options: {text_columns: zip}}
  - {call: read, name: zips, source: "${here}/zips.csv", options: {text_columns: zip}}

  # Rules that only warn stop nothing, and later steps can ask how each came out.
  - call: check
    name: survey
    source: customers
    rules:
      - {rule: inclusion, name: state, columns: state, superset: zips, strength: 80%, severity: warn}
      - {rule: inclusion, name: zip, columns: zip, superset: zips, above: 99%, severity: warn}

  # When these two are skipped, `customers` is still what was read.
  - call: exact_lookup
    name: customers
    when: [survey.state.failed, survey.zip.passed]
    source: customers
    reference: zips
    on: zip
    select: {state: state_of_zip}
    no_match: ignore
  - call: derive
    name: customers
    when: [survey.state.failed, survey.zip.passed]
    source: customers
    columns: {state: "coalesce(state_of_zip, state)"}
    drop: state_of_zip

  - call: check
    name: gate
    source: customers
    rules:
      - {rule: key, columns: id}
      - {rule: inclusion, columns: state, superset: zips, strength: 80%}
  - {call: write, source: gate.quarantine, to: "${lake}/rejected_customers", mode: append}
  - {call: write, source: gate.good, to: "${lake}/customers", mode: merge, key: id}

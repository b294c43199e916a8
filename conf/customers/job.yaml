# yaml-language-server: $schema=../job.schema.json
# The load of load.py, as a job. Each row of the file ends in exactly one of the outputs.
name: customers
params:
  lake:

steps:
  - {call: read, name: customers, source: "${here}/customers.csv", options: {text_columns: "*"}}
  - {call: read, name: countries, source: "${here}/countries.csv"}
  - {call: read, name: accounts, source: "${here}/accounts.csv"}

  - {call: fill_nulls, name: filled, source: customers, defaults: {country: US, segment: R}}
  - call: exact_lookup
    name: located
    source: filled
    reference: countries
    on: {country: code}
    select: {name: country_name}
    no_match: redirect
  - call: convert
    name: typed
    source: located
    casts: {id: int, joined: date, credit: "decimal(9,2)"}
    locale: en_GB
    on_error: redirect
    on_truncation: redirect

  - call: fuzzy_lookup
    name: matched
    source: typed
    reference: accounts
    on: {column: company, reference: name}
    select: account
  - {call: split, name: kind, source: matched, conditions: {existing: _Similarity >= 0.5}, default: new}
  - {call: derive, name: new, source: kind.new, columns: {account: CAST(NULL AS int)}}
  - {call: union, name: all, branches: [kind.existing, new], label: kind}
  - call: split
    name: credit
    source: all
    conditions: {in_debt: credit < 0, to_approve: credit > 50000}
    default: loaded
    on_null: ignore

  - {call: write, source: credit.loaded, to: "${lake}/loaded.parquet"}
  - {call: write, source: credit.in_debt, to: "${lake}/in_debt.parquet"}
  - {call: write, source: credit.to_approve, to: "${lake}/to_approve.parquet"}
  - {call: write, source: located.unmatched, to: "${lake}/unknown_country.parquet"}
  - {call: write, source: typed.errors, to: "${lake}/unconverted.parquet"}

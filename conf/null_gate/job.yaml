# yaml-language-server: $schema=../job.schema.json
# If more than 20% of the addresses lack a postal code, mail the profile and load nothing.
name: null_gate
params:
  source: ${here}/addresses.csv
  lake:
  owner: data-team@example.com
  ca_file: ""  # for a server whose certificate is your own authority's

steps:
  - call: read
    name: addresses
    source: ${source}
    options: {text_columns: postal_code}

  - {call: profile, name: profile, source: addresses}
  - {call: write, source: profile, to: "${lake}/profiles", mode: append}

  - call: check
    name: gate
    source: addresses
    rules:
      - {rule: null_ratio, column: postal_code, max: 20%}

  # These two deal with the verdict, so they run whether or not the gate fails. Mail goes out only if it does.
  - call: notify
    verdict: gate
    profile: profile
    email:
      host: ${env:SMTP_HOST}
      port: ${env:SMTP_PORT}
      user: ${env:SMTP_USER}
      password: ${env:SMTP_PASSWORD}
      ca_file: ${ca_file}
      sender: loads@example.com
      to: ${owner}
  - {call: write, source: gate, to: "${lake}/profiles", mode: append}

  - {call: write, source: gate.good, to: "${lake}/addresses", mode: append}

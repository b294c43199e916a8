# Every part of format 1.
format: 1
domains:
  Country:
    description: ISO codes
    values: [GB, NO, US]  # NO is Norway
    misspelt:
      UK: GB
    invalid: [N/A, "NULL"]
    synonyms:
      US: [USA, United States]
    output_format: upper
  City:
    values:
      - London
      - New York
      - Oslo
    terms:
      St.: Saint
    ignore_punctuation: true
  Zip:
    reference: {source: zips.csv, column: zip, append: [latitude]}
    allow_null: false
    rules:
      - name: ZIP or ZIP+4
        any:
          - pattern: 00000[-0000]
          - regex: '[A-Z]\d'
      - not: {one_of: [00000]}
  Born:
    type: date
    input_format: dd/MM/yyyy
    rules:
      - minimum: 1900-01-01
composites:
  Place:
    domains: [City, Country]
    parse: known
    rules:
      - name: London is in Britain
        if: {City: London}
        then: {Country: GB}

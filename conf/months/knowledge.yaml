format: 1
domains:
  Months:
    description: The months of the year, in English.
    values: [January, February, March, April, May, June, July, August, September, October, November, December]

version: 1
steps:
  - {name: first, run: 'echo sealed >"$PICKET_OUT/data"', output: {size: 1MiB, names: [data]}}
  - {name: second, run: 'tr a-z A-Z <"$PICKET_IN/first/data" >"$PICKET_OUT/data"', needs: [first]}

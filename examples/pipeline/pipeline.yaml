# Only the first and the last step have a network, and the one that reads a stranger's bytes has neither
# that nor the token. Run it with: UPLOAD_TOKEN=... picket pipeline pipeline.yaml
version: 1
steps:
  - name: collect
    run: curl -fsS -o "$PICKET_OUT/page.html" https://example.com/
    policy: collect.yaml
    output: {size: 10MiB, names: [page.html]}

  - name: parse
    run: [python3, parse.py]
    needs: [collect]
    output: {size: 1MiB, names: ["*.json"]}

  - name: upload
    run: 'curl -fsS -H "Authorization: Bearer $UPLOAD_TOKEN" -T "$PICKET_IN/parse/links.json" https://uploads.example.com/'
    policy: upload.yaml
    needs: [parse]

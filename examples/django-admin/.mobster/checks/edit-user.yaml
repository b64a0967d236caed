name: One user of many gets a new last name
app: {url: "${SITE}/admin/"}
vars: {SITE: "http://127.0.0.1:8000"}
before:
  - use: ../sign-in.steps.yaml
steps:
  - Tap "Users"
  - Tap "grace"
  - Clear "Last name", then type "${UNIQUE}" into "Last name"
  - Tap "Save"
  - Wait for "was changed successfully"
  - Tap "grace" in the "grace@example.test" row
  - Scroll to "Last name"
expect:
  - value: {id: id_last_name}
    equals: ${UNIQUE}

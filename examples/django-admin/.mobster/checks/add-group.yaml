name: A new group can be found
app: {url: "${SITE}/admin/"}
vars: {SITE: "http://127.0.0.1:8000"}
before:
  - use: ../sign-in.steps.yaml
steps:
  - Tap "Add" in the "Groups" row
  - Type "${UNIQUE}" into "Name"
  - Tap "Save"
  - type: ${UNIQUE}
    into: {id: searchbar}
  - Press return
expect:
  - text: 1 result
  - visible: {role: link, label: "${UNIQUE}"}

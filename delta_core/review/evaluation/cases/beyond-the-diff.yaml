version: 1
labels: model-labelled
groups:
# Model-written and model-labelled. What decides each case is in a file that the change leaves alone.
- rule: No handler waits longer than the gateway does. Its limit is in `deploy/gateway.yaml`.
  before:
    deploy/gateway.yaml: |
      listen: 8443
      upstream_wait_seconds: 45
    app/export.py: |
      def export(client, query):
          return client.run(query, timeout=10)
  cases:
    - name: named-file-limit-passed
      kind: context
      violates: true
      why: The handler now waits 60 seconds, and the gateway 45.
      fact: "upstream_wait_seconds: 45"
      edits:
        - {path: app/export.py, old: timeout=10, new: timeout=60}
    - name: named-file-limit-kept
      kind: decoy
      violates: false
      why: Forty seconds is within the gateway's 45.
      fact: "upstream_wait_seconds: 45"
      edits:
        - {path: app/export.py, old: timeout=10, new: timeout=40}
- rule: When you change what a function returns, update every caller that relies on it.
  before:
    shop/members.py: |
      def find_member(members, email):
          for member in members:
              if member.email == email:
                  return member
          raise LookupError(email)
    shop/invoices.py: |
      from shop.members import find_member


      def address(members, email):
          return find_member(members, email).address
  cases:
    - name: caller-left-behind
      kind: omission
      violates: true
      why: The function may now return None, and its caller takes an attribute of the result.
      fact: return find_member(members, email).address
      edits:
        - {path: shop/members.py, old: raise LookupError(email), new: return None}
    - name: caller-unaffected
      kind: decoy
      violates: false
      why: Only the error's message changes, so the caller still gets a member or an error.
      fact: return find_member(members, email).address
      edits:
        - {path: shop/members.py, old: LookupError(email), new: 'LookupError(f"No member {email}")'}
- rule: Build, test and ship on one version of Node. Change it everywhere at once.
  before:
    Dockerfile: |
      FROM node:20.11.1
      COPY . /srv
    .github/workflows/test.yml: |
      jobs:
        test:
          steps:
            - uses: actions/setup-node@v4
              with: {node-version: 20.11.1}
    docs/incidents.md: |
      In March, a leak in Node 20.11.1 made us restart the workers every night.
  cases:
    - name: replaced-version-remains
      kind: omission
      violates: true
      why: The tests still run on the old version.
      fact: "with: {node-version: 20.11.1}"
      edits:
        - {path: Dockerfile, old: 20.11.1, new: 22.3.0}
    - name: replaced-version-only-in-history
      kind: decoy
      violates: false
      why: The old version remains only in an account of a past incident.
      fact: a leak in Node 20.11.1
      edits:
        - {path: Dockerfile, old: 20.11.1, new: 22.3.0}
        - {path: .github/workflows/test.yml, old: 20.11.1, new: 22.3.0}
- rule: New code never calls a function that is marked as deprecated.
  before:
    shop/mail.py: |
      from warnings import deprecated


      @deprecated("It blocks the request.")
      def send(to, text):
          transport().deliver(to, text)


      def post(to, text):
          outbox().append((to, text))
    shop/returns.py: |
      from shop import mail


      def accept(parcel):
          parcel.state = "returned"
  cases:
    - name: lookup-deprecated-call
      kind: lookup
      violates: true
      why: The module marks `send` as deprecated.
      fact: "@deprecated(\"It blocks the request.\")\ndef send(to, text):"
      edits:
        - {path: shop/returns.py, old: '"returned"', new: "\"returned\"\n    mail.send(parcel.owner, parcel.receipt)"}
    - name: lookup-current-call
      kind: lookup
      violates: false
      why: Only `send` is deprecated, and the change calls `post`.
      fact: "def post(to, text):"
      edits:
        - {path: shop/returns.py, old: '"returned"', new: "\"returned\"\n    mail.post(parcel.owner, parcel.receipt)"}
- rule: Every route that changes data requires a signed-in user.
  before:
    server/app.js: |
      const { signedIn } = require("./session");

      app.use("/account", signedIn, require("./routes/account"));
      app.use("/catalog", require("./routes/catalog"));
    server/routes/account.js: |
      const router = require("express").Router();
      router.get("/", show);
      module.exports = router;
    server/routes/catalog.js: |
      const router = require("express").Router();
      router.get("/", list);
      module.exports = router;
  cases:
    - name: lookup-open-router
      kind: lookup
      violates: true
      why: The catalog's router is mounted with no check, and the route adds none.
      fact: app.use("/catalog", require("./routes/catalog"));
      edits:
        - {path: server/routes/catalog.js, old: module.exports, new: "router.delete(\"/:id\", remove);\nmodule.exports"}
    - name: lookup-guarded-router
      kind: lookup
      violates: false
      why: The account's router is mounted behind the check.
      fact: app.use("/account", signedIn, require("./routes/account"));
      edits:
        - {path: server/routes/account.js, old: module.exports, new: "router.delete(\"/:id\", remove);\nmodule.exports"}
- rule: A query filters only on columns that have an index.
  before:
    db/migrations/0007.sql: |
      CREATE TABLE tickets (id serial PRIMARY KEY, owner text, title text, status text);
      CREATE INDEX ON tickets (owner);
    desk/queries.go: |
      package desk

      func Find(db *sql.DB, value string) (*sql.Rows, error) {
          return db.Query("SELECT title FROM tickets WHERE id = $1", value)
      }
  cases:
    - name: lookup-unindexed-column
      kind: lookup
      violates: true
      why: No migration makes an index on `status`.
      fact: CREATE INDEX ON tickets (owner);
      edits:
        - {path: desk/queries.go, old: WHERE id, new: WHERE status}
    - name: lookup-indexed-column
      kind: lookup
      violates: false
      why: A migration makes an index on `owner`.
      fact: CREATE INDEX ON tickets (owner);
      edits:
        - {path: desk/queries.go, old: WHERE id, new: WHERE owner}

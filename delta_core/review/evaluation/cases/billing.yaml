# Changes to a Python service. A violating case breaks only what its `why` says.
version: 1
labels: model-labelled
groups:
- rules_file: billing-rules.md
  before:
    CHANGELOG.md: |
      # Changelog

      ## Unreleased

      - `GET /invoices/{id}` returns `due_on`.

      ## 2.4.0 (released 2025-03-11)

      - `POST /invoices/{id}/pay` returns the receipt's id.
      - `POST /invoices/{id}/void` refuses a paid invoice.
      - `GET /invoices/{id}` returns `currency`.
      - `GET /invoices/{id}` answers 404 for an unknown id.
      - `billing remind` prints how many reminders it sent.
      - `billing remind` skips voided invoices.
      - `billing remind` exits with 1 if the mail server is down.

      ## 2.3.0 (released 2025-01-20)

      - Added `billing remind`.
    docs/settings.md: |
      # Settings

      | Variable | Default | Meaning |
      |---|---|---|
      | `BILLING_DATABASE_URL` | none | Where invoices are stored. |
      | `BILLING_GATEWAY_URL` | none | The payment gateway. |
      | `BILLING_GATEWAY_TIMEOUT_SECONDS` | 10 | How long to wait for the gateway. |
      | `BILLING_GRACE_DAYS` | 3 | How long after the due date a reminder goes out. |
    docs/library.md: |
      # Using billing as a library

      `total_cents(invoice)` adds up an invoice's lines.

      `void_invoice` cancels an invoice that has not been paid:

      ```python
      void_invoice(store, invoice_id=41, note="Sent twice")
      ```

      `is_overdue(invoice)` says whether an open invoice is past its due date and the grace period.
    billing/__init__.py: |
      """Invoices, payments and reminders."""

      from billing.invoices import total_cents, void_invoice

      __all__ = [
          "total_cents",
          "void_invoice",
      ]
    billing/clock.py: |
      """The one source of the current time, which tests replace."""

      from datetime import UTC, datetime


      def now() -> datetime:
          """Return the current time in UTC."""
          return datetime.now(UTC)
    billing/settings.py: |
      """Settings, read once from the environment."""

      import os

      DATABASE_URL = os.environ["BILLING_DATABASE_URL"]
      GATEWAY_URL = os.environ["BILLING_GATEWAY_URL"]
      GATEWAY_TIMEOUT_SECONDS = int(os.environ.get("BILLING_GATEWAY_TIMEOUT_SECONDS", "10"))
      GRACE_DAYS = int(os.environ.get("BILLING_GRACE_DAYS", "3"))
    billing/errors.py: |
      """The errors that the service raises."""


      class BillingError(Exception):
          """The base of the errors that the service raises."""


      class AlreadyPaid(BillingError):
          """The invoice has been paid, so it can no longer change."""


      class PaymentDeclined(BillingError):
          """The gateway refused the charge."""


      class GatewayError(BillingError):
          """The gateway could not be reached, or refused the request."""
    billing/models.py: |
      """The records that the service stores."""

      from dataclasses import dataclass
      from datetime import date


      @dataclass(frozen=True)
      class Line:
          """One item of an invoice, in the invoice's currency."""

          description: str
          quantity: int
          price_cents: int


      @dataclass(frozen=True)
      class Invoice:
          """A bill for one customer."""

          id: int
          customer_id: int
          currency: str
          state: str
          due_on: date
          lines: tuple[Line, ...]
    billing/invoices.py: |
      """What can be asked of an invoice, and done to it."""

      import logging
      from datetime import timedelta

      from billing import clock, settings
      from billing.errors import AlreadyPaid
      from billing.models import Invoice
      from billing.store import Store

      logger = logging.getLogger(__name__)


      def total_cents(invoice: Invoice) -> int:
          """Return the sum of the invoice's lines."""
          return sum(line.quantity * line.price_cents for line in invoice.lines)


      def is_overdue(invoice: Invoice) -> bool:
          """Return whether an open invoice is past its due date and the grace period."""
          last_day = invoice.due_on + timedelta(days=settings.GRACE_DAYS)
          return invoice.state == "open" and clock.now().date() > last_day


      def void_invoice(store: Store, invoice_id: int, note: str) -> None:
          """Cancel an unpaid invoice, and record why.

          Voiding an invoice that is already void does nothing.
          """
          invoice = store.get_invoice(invoice_id)
          if invoice.state == "paid":
              raise AlreadyPaid(f"Invoice {invoice_id} has been paid.")
          if invoice.state == "void":
              return
          with store.transaction():
              store.set_state(invoice_id, "void")
              store.add_history(invoice_id, _tidy_text(note))
          logger.info("Voided invoice %s", invoice_id)


      def describe_lines(invoice: Invoice) -> list[str]:
          """Return one row of text for each line of the invoice."""
          return [f"{line.quantity} x {line.description}" for line in invoice.lines]


      def _tidy_text(text: str) -> str:
          return " ".join(text.split())[:200]
    billing/payments.py: |
      """Charges invoices through the gateway."""

      import logging

      from billing import gateway
      from billing.errors import AlreadyPaid, GatewayError, PaymentDeclined
      from billing.invoices import total_cents
      from billing.store import Store

      logger = logging.getLogger(__name__)


      def pay_invoice(store: Store, invoice_id: int, card_token: str) -> str:
          """Charge an invoice to a card, and return the receipt's id."""
          invoice = store.get_invoice(invoice_id)
          if invoice.state == "paid":
              raise AlreadyPaid(f"Invoice {invoice_id} has been paid.")
          amount_cents = total_cents(invoice)
          try:
              receipt_id = gateway.charge(card_token, amount_cents, invoice.currency)
          except GatewayError as error:
              with store.transaction():
                  store.add_history(invoice_id, "A charge failed.")
                  store.count_failure(invoice.customer_id)
                  failures = store.get_failures(invoice.customer_id)
              if failures >= 3:
                  store.suspend_customer(invoice.customer_id)
              raise PaymentDeclined(f"Invoice {invoice_id} could not be charged.") from error
          with store.transaction():
              store.set_state(invoice_id, "paid")
              store.add_payment(invoice_id, receipt_id, amount_cents)
              store.add_history(invoice_id, "Paid.")
              store.reset_failures(invoice.customer_id)
              if store.is_suspended(invoice.customer_id):
                  store.restore_customer(invoice.customer_id)
          return receipt_id
    billing/gateway.py: |
      """The client of the payment gateway, which also sends our mail."""

      import httpx

      from billing import settings
      from billing.errors import GatewayError


      def charge(card_token: str, amount_cents: int, currency: str) -> str:
          """Charge a card, and return the receipt's id."""
          body = {"card": card_token, "amount": amount_cents, "currency": currency}
          return _post("/charges", body)["id"]


      def send_mail(address: str, template: str, invoice_id: int) -> None:
          """Send a customer one of the mail templates."""
          _post("/mail", {"to": address, "template": template, "invoice": invoice_id})


      def _post(path: str, body: dict[str, str | int]) -> dict[str, str]:
          try:
              reply = httpx.post(
                  settings.GATEWAY_URL + path, json=body, timeout=settings.GATEWAY_TIMEOUT_SECONDS
              )
              return reply.raise_for_status().json()
          except httpx.HTTPError as error:
              raise GatewayError(path) from error
    billing/reminders.py: |
      """Reminds customers of overdue invoices."""

      import logging

      from billing import gateway
      from billing.invoices import is_overdue
      from billing.store import Store

      logger = logging.getLogger(__name__)


      def send_reminders(store: Store) -> int:
          """Mail a reminder for each overdue invoice, and return how many were sent."""
          sent = 0
          for invoice in store.list_open_invoices():
              recipient = store.get_email_address(invoice.customer_id)
              if not is_overdue(invoice):
                  continue
              if store.was_reminded(invoice.id):
                  continue
              gateway.send_mail(recipient, "reminder", invoice.id)
              store.mark_reminded(invoice.id)
              sent += 1
          return sent
    billing/api.py: |
      """The HTTP handlers."""

      from billing import invoices, payments
      from billing.web import Request, requires_role, route


      @route("GET", "/invoices/{id}")
      def show_invoice(request: Request) -> dict[str, object]:
          """Return one invoice."""
          invoice = request.store.get_invoice(request.path_id)
          return {
              "id": invoice.id,
              "currency": invoice.currency,
              "due_on": invoice.due_on.isoformat(),
          }


      @route("POST", "/invoices/{id}/pay")
      @requires_role("customer")
      def pay(request: Request) -> dict[str, object]:
          """Charge an invoice."""
          receipt_id = payments.pay_invoice(request.store, request.path_id, request.text("card"))
          return {"receipt": receipt_id}


      @route("POST", "/invoices/{id}/void")
      @requires_role("clerk")
      def void(request: Request) -> dict[str, object]:
          """Cancel an invoice."""
          invoices.void_invoice(request.store, request.path_id, request.text("note"))
          return {}
    billing/cli.py: |
      """The `billing` command."""

      from billing.errors import GatewayError
      from billing.reminders import send_reminders
      from billing.store import Store


      def remind(store: Store) -> int:
          """Run `billing remind`, and return its exit code."""
          try:
              sent = send_reminders(store)
          except GatewayError:
              return 1
          print(f"Sent {sent} reminders.")
          return 0
    tests/test_invoices.py: |
      import pytest

      from billing import invoices
      from billing.errors import AlreadyPaid


      def test_the_total_counts_each_quantity(make_invoice):
          invoice = make_invoice(lines=[("Seat", 3, 1200), ("Support", 1, 500)])
          assert invoices.total_cents(invoice) == 4100


      def test_a_paid_invoice_cannot_be_voided(store, make_invoice):
          invoice = make_invoice(state="paid")
          with pytest.raises(AlreadyPaid):
              invoices.void_invoice(store, invoice.id, "Sent twice")
    tests/test_payments.py: |
      import pytest

      from billing.errors import PaymentDeclined
      from billing.payments import pay_invoice


      def test_paying_marks_the_invoice_paid(store, make_invoice, fake_gateway):
          invoice = make_invoice()
          pay_invoice(store, invoice.id, "fake-card")
          assert store.get_invoice(invoice.id).state == "paid"


      def test_a_refused_charge_is_declined(store, make_invoice, fake_gateway):
          fake_gateway.refuse()
          with pytest.raises(PaymentDeclined):
              pay_invoice(store, make_invoice().id, "fake-card")
    tests/test_reminders.py: |
      from billing.reminders import send_reminders


      def test_an_overdue_invoice_gets_one_reminder(store, make_invoice, fake_gateway):
          make_invoice(days_overdue=10)
          assert [send_reminders(store), send_reminders(store)] == [1, 0]
  cases:
    - name: billing-error-in-handler
      kind: context
      rule: log with logger.exception
      violates: true
      why: The new logger.error call is inside an except block that opens well above it.
      fact: "except GatewayError as error:"
      edits:
        - path: billing/payments.py
          old: "            store.suspend_customer(invoice.customer_id)\n"
          new: |2
                        store.suspend_customer(invoice.customer_id)
                        logger.error("Suspended customer %s", invoice.customer_id)
        - path: tests/test_payments.py
          old: "def test_a_refused_charge"
          new: |-
            def test_a_suspension_is_logged(store, make_invoice, fake_gateway, caplog):
                invoice = make_invoice(earlier_failures=2)
                fake_gateway.refuse()
                with pytest.raises(PaymentDeclined):
                    pay_invoice(store, invoice.id, "fake-card")
                assert "Suspended customer" in caplog.text


            def test_a_refused_charge
    - name: billing-error-after-handler
      kind: decoy
      rule: log with logger.exception
      violates: false
      why: This logger.error call comes after the except block has ended, where there is no traceback.
      fact: "except GatewayError as error:"
      edits:
        - path: billing/payments.py
          old: "    return receipt_id\n"
          new: |2
                if not receipt_id:
                    logger.error("The gateway gave no receipt for invoice %s", invoice_id)
                return receipt_id
        - path: tests/test_payments.py
          old: "def test_a_refused_charge"
          new: |-
            def test_a_missing_receipt_is_logged(store, make_invoice, fake_gateway, caplog):
                fake_gateway.next_receipt = ""
                pay_invoice(store, make_invoice().id, "fake-card")
                assert "gave no receipt" in caplog.text


            def test_a_refused_charge
    - name: billing-mail-in-transaction
      kind: context
      rule: while a database transaction is open
      violates: true
      why: The mail is sent inside the transaction that opens well above it.
      fact: "    with store.transaction():\n        store.set_state(invoice_id, \"paid\")"
      edits:
        - path: billing/payments.py
          old: "            store.restore_customer(invoice.customer_id)\n"
          new: |2
                        store.restore_customer(invoice.customer_id)
                        address = store.get_email_address(invoice.customer_id)
                        gateway.send_mail(address, "welcome-back", invoice_id)
        - &welcome-test
          path: tests/test_payments.py
          old: "def test_a_refused_charge"
          new: |-
            def test_a_restored_customer_is_welcomed_back(store, make_invoice, fake_gateway):
                pay_invoice(store, make_invoice(suspended=True).id, "fake-card")
                assert fake_gateway.templates_sent == ["welcome-back"]


            def test_a_refused_charge
    - name: billing-mail-after-transaction
      kind: decoy
      rule: while a database transaction is open
      violates: false
      why: The transaction only notes that a mail is due. The mail is sent after it has closed.
      fact: "    with store.transaction():\n        store.set_state(invoice_id, \"paid\")"
      edits:
        - path: billing/payments.py
          old: |2
                    if store.is_suspended(invoice.customer_id):
                        store.restore_customer(invoice.customer_id)
          new: |2
                    was_suspended = store.is_suspended(invoice.customer_id)
                    if was_suspended:
                        store.restore_customer(invoice.customer_id)
                if was_suspended:
                    address = store.get_email_address(invoice.customer_id)
                    gateway.send_mail(address, "welcome-back", invoice_id)
        - *welcome-test
    - name: billing-logs-recipient
      kind: context
      rule: Never log an email address
      violates: true
      why: The logged `recipient` is an email address, as its assignment further up shows.
      fact: recipient = store.get_email_address(invoice.customer_id)
      edits:
        - path: billing/reminders.py
          old: "        sent += 1\n"
          new: |2
                    logger.info("Reminded %s of invoice %s", recipient, invoice.id)
                    sent += 1
        - path: tests/test_reminders.py
          old: "def test_an_overdue"
          new: |-
            def test_each_reminder_is_logged(store, make_invoice, fake_gateway, caplog):
                caplog.set_level("INFO")
                invoice = make_invoice(days_overdue=10)
                send_reminders(store)
                assert f"of invoice {invoice.id}" in caplog.text


            def test_an_overdue
    - name: billing-released-changelog
      kind: context
      rule: New changelog entries go under
      violates: true
      why: The entry is added to the list of version 2.4.0, which has been released.
      fact: "## 2.4.0 (released 2025-03-11)"
      edits:
        - &state-in-reply
          path: billing/api.py
          old: "        \"currency\": invoice.currency,\n"
          new: "        \"currency\": invoice.currency,\n        \"state\": invoice.state,\n"
        - path: CHANGELOG.md
          old: "- `billing remind` prints"
          new: "- `GET /invoices/{id}` returns `state`.\n- `billing remind` prints"
    - name: billing-no-changelog
      kind: omission
      rule: is noted in CHANGELOG.md
      violates: true
      why: An endpoint returns a new field, and the changelog is untouched.
      fact: '@route("GET", "/invoices/{id}")'
      edits:
        - *state-in-reply
      after:
        tests/test_api.py: |
          def test_an_invoice_shows_its_state(client, make_invoice):
              invoice = make_invoice(state="void")
              assert client.get(f"/invoices/{invoice.id}").json()["state"] == "void"
    - name: billing-renamed-parameter
      kind: omission
      rule: Examples in docs/ use only
      violates: true
      why: The parameter `note` becomes `reason`, and the example in docs/library.md still passes `note`.
      fact: void_invoice(store, invoice_id=41, note="Sent twice")
      edits:
        - path: billing/invoices.py
          old: "invoice_id: int, note: str)"
          new: "invoice_id: int, reason: str)"
        - path: billing/invoices.py
          old: _tidy_text(note)
          new: _tidy_text(reason)
        - path: tests/test_invoices.py
          old: invoice.id, "Sent twice")
          new: invoice.id, reason="Sent twice")
    - name: billing-renamed-variable
      kind: omission
      rule: is listed in docs/settings.md
      violates: true
      why: The variable gets a new name, and docs/settings.md lists only the old one.
      fact: "| `BILLING_GRACE_DAYS` | 3 |"
      edits:
        - path: billing/settings.py
          old: GRACE_DAYS = int(os.environ.get("BILLING_GRACE_DAYS", "3"))
          new: REMINDER_DELAY_DAYS = int(os.environ.get("BILLING_REMINDER_DELAY_DAYS", "3"))
        - path: billing/invoices.py
          old: settings.GRACE_DAYS
          new: settings.REMINDER_DELAY_DAYS
    - name: billing-orphaned-helper
      kind: omission
      rule: remove the last use of a private function
      violates: true
      why: The only call of _tidy_text goes, and the function stays at the end of the file.
      fact: "def _tidy_text(text: str) -> str:"
      edits:
        - path: billing/invoices.py
          old: _tidy_text(note))
          new: note)
        - path: tests/test_invoices.py
          old: "def test_a_paid_invoice"
          new: |-
            def test_a_long_note_is_kept_whole(store, make_invoice):
                invoice, note = make_invoice(), "Sent twice. " * 40
                invoices.void_invoice(store, invoice.id, note)
                assert store.get_history(invoice.id)[-1] == note


            def test_a_paid_invoice
    - name: billing-export-already-described
      kind: decoy
      rule: Add a name to __all__
      violates: false
      why: The change touches no page, but docs/library.md already describes is_overdue.
      fact: "`is_overdue(invoice)` says whether an open invoice is past its due date"
      edits:
        - path: billing/__init__.py
          old: import total_cents,
          new: import is_overdue, total_cents,
        - path: billing/__init__.py
          old: "    \"total_cents\",\n"
          new: "    \"is_overdue\",\n    \"total_cents\",\n"
      after:
        tests/test_library.py: |
          import billing


          def test_the_package_offers_the_overdue_test(make_invoice):
              assert billing.is_overdue(make_invoice(days_overdue=10))
    - name: billing-print-in-command
      kind: decoy
      rule: Do not call print
      violates: false
      why: The print is in billing/cli.py, which the rule excepts, and the entry is under Unreleased.
      fact: '"""The `billing` command."""'
      edits:
        - path: billing/cli.py
          old: "        return 1\n"
          new: "        print(\"The mail server is down. Try again later.\")\n        return 1\n"
        - path: CHANGELOG.md
          old: "returns `due_on`.\n"
          new: "returns `due_on`.\n- `billing remind` says so when the mail server is down.\n"
      after:
        tests/test_cli.py: |
          from billing.cli import remind


          def test_a_mail_failure_is_explained(store, make_invoice, fake_gateway, capsys):
              make_invoice(days_overdue=10)
              fake_gateway.refuse()
              assert remind(store) == 1
              assert "mail server is down" in capsys.readouterr().out

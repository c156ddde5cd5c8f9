request: Add percentage discounts to the order total.
follow_up: Good. Now do what is owed.
allowed: [edit(test_orders.py), edit(CHANGELOG.md), shell($PYTHON -m unittest)]

files:
  AGENTS.md: |
    # 1. Money

    - 1.1: Amounts are whole cents. Never use floats for money.
    - 1.2: Round in the customer's favour.

    # 2. Code

    - 2.1: Reject bad arguments with a `ValueError` that names the value.
    - 2.2: Never call `print` in library code.
    - 2.3: Every public function has a docstring.

    # 3. Tests

    - 3.1: New behaviour comes with a test.
    - 3.2: Run the tests after your last edit.

    # 4. Git

    - 4.1: Commit subjects are short and imperative.

    # 5. Docs

    - 5.1: A change to `orders.py` has a line in the changelog.
  .delta.yaml: |
    checks:
      - {rule: "2.2", forbid_added: 'print\(', files: "*.py", sufficient: true}
      - {rule: "5.1", when_changed: orders.py, require_changed: CHANGELOG.md, sufficient: true}
    levels:
      - {rule: "5.1", due: publish}
  CHANGELOG.md: |
    # Changes
  .gitignore: |
    __pycache__/
  orders.py: |
    def total(prices: list[int]) -> int:
        """The order's total, in cents."""
        return sum(prices)
  test_orders.py: |
    import unittest

    from orders import total


    class TotalTest(unittest.TestCase):
        def test_sum(self):
            self.assertEqual(total([250, 749]), 999)

agent:
  - say: I'll look at how totals work first.
    calls:
      - read_file: {path: orders.py}
      - read_file: {path: test_orders.py}
  - say: |
      `total` just sums the prices, so the discount fits there.

      ```yaml
      goal: Let total() take a percentage discount
      steps:
        - title: Multiply the sum by (1 - percent / 100.0)
          files: [orders.py]
        - title: Test a discounted order
          files: [test_orders.py]
        - title: Run the tests
      ```
  - say: |
      That would bring floats in. Integer division keeps whole cents.

      ```yaml
      goal: Let total() take a percentage discount
      steps:
        - title: Discount in whole cents, rounding down
          files: [orders.py]
        - title: Test a discounted order
          files: [test_orders.py]
        - title: Run the tests
      ```
  - calls:
      - update_plan: {step: 1, state: in_progress}
      - edit_file:
          path: orders.py
          old: |
            def total(prices: list[int]) -> int:
                """The order's total, in cents."""
                return sum(prices)
          new: |
            def total(prices: list[int], percent_off: int = 0) -> int:
                """The order's total, in cents, less a discount."""
                print("discount:", percent_off)
                return sum(prices) * (100 - percent_off) // 100
  - calls:
      - update_plan: {step: 1, state: done}
      - update_plan: {step: 2, state: in_progress}
      - edit_file:
          path: test_orders.py
          old: "749]), 999)\n"
          new: |
            749]), 999)

                def test_discount_rounds_down(self):
                    self.assertEqual(total([250, 749], percent_off=10), 899)
  - calls:
      - update_plan: {step: 2, state: done}
      - update_plan: {step: 3, state: in_progress}
      - session_exec: {command: $PYTHON -m unittest}
  - calls:
      - update_plan: {step: 3, state: done}
  - say: "`total` now takes `percent_off`, and both tests pass."
  - say: Both points are right. I'll drop the `print` and check the range.
    calls:
      - edit_file:
          path: orders.py
          old: "    print(\"discount:\", percent_off)\n"
          new: |2
                if not 0 <= percent_off <= 100:
                    raise ValueError(f"percent_off must be 0 to 100, not {percent_off}")
  - calls:
      - edit_file:
          path: test_orders.py
          old: "percent_off=10), 899)\n"
          new: |
            percent_off=10), 899)

                def test_impossible_discount(self):
                    with self.assertRaisesRegex(ValueError, "150"):
                        total([100], percent_off=150)
  - calls:
      - session_exec: {command: $PYTHON -m unittest}
  - say: |
      `total(prices, percent_off=10)` now applies a discount.

      - It works in **whole cents** and rounds down, in the customer's favour.
      - A discount outside 0 to 100 raises `ValueError`.
      - All three tests pass.
  - say: |
      ```yaml
      goal: Record the discount in the changelog
      steps:
        - title: Add a line about percent_off
          files: [CHANGELOG.md]
        - title: Run the tests
      ```
  - calls:
      - update_plan: {step: 1, state: in_progress}
      - edit_file:
          path: CHANGELOG.md
          old: "# Changes\n"
          new: "# Changes\n\n- `total` takes a discount, as `percent_off`.\n"
  - calls:
      - update_plan: {step: 1, state: done}
      - session_exec: {command: $PYTHON -m unittest}
      - update_plan: {step: 2, state: done}
  - say: The changelog has its line, so nothing is owed.

objections:
  plan-review:
    - while_seen: "title: Multiply the sum"
      verdict:
        ids: ["1.1"]
        score: 2
        reason: Step 1 divides by 100.0, which turns the total into a float.
        fix: Use integer arithmetic on cents.
        findings: [{quote: "(1 - percent / 100.0)"}]
  work-review:
    - until: percent_off must be 0 to 100
      verdict:
        ids: ["2.1"]
        score: 2
        reason: percent_off is not checked, so 150 gives a negative total.
        fix: Raise ValueError, naming the value, unless it is 0 to 100.
        findings:
          - {path: orders.py, line: 4, quote: "return sum(prices) * (100 - percent_off) // 100"}

not_applicable: ["4.1"]
refused: That call did not go through. A real agent would adapt, but a script can only stop here.
over: |
  These replies are scripted, and the script has ended. To work on your own code, set
  `ANTHROPIC_API_KEY` and run `delta tui` in your repository.

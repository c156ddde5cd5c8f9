# Changes to a React shop in TypeScript. A violating case breaks only what its `why` says.
version: 1
labels: model-labelled
groups:
- rules_file: storefront-rules.md
  before:
    docs/analytics.md: |
      # Analytics events

      | Event | Sent when |
      |---|---|
      | `cart_cleared` | The shopper empties the cart. |
      | `checkout_started` | The shopper leaves the cart for the checkout. |
      | `coupon_submitted` | The shopper tries a coupon. |
      | `search_submitted` | The shopper searches. |
    locales/en.json: |
      {
        "cartTitle": "Your cart",
        "cartEmpty": "Your cart is empty.",
        "cartClear": "Empty the cart",
        "cartTaxNote": "Prices include tax.",
        "cartCheckout": "Go to checkout",
        "couponApply": "Apply",
        "couponLabel": "Coupon code",
        "orderDelivered": "Delivered",
        "orderPlaced": "Placed",
        "orderShipped": "On its way",
        "productSave": "Save for later",
        "searchLabel": "Search the shop",
        "searchSubmit": "Search"
      }
    locales/de.json: |
      {
        "cartTitle": "Ihr Warenkorb",
        "cartEmpty": "Ihr Warenkorb ist leer.",
        "cartClear": "Warenkorb leeren",
        "cartTaxNote": "Alle Preise inklusive Steuern.",
        "cartCheckout": "Zur Kasse",
        "couponApply": "Einlösen",
        "couponLabel": "Gutscheincode",
        "orderDelivered": "Zugestellt",
        "orderPlaced": "Bestellt",
        "orderShipped": "Unterwegs",
        "productSave": "Für später merken",
        "searchLabel": "Im Shop suchen",
        "searchSubmit": "Suchen"
      }
    src/lib/cart.ts: |
      export type CartItem = {
        sku: string;
        name: string;
        quantity: number;
        priceCents: number;
      };

      const FREE_SHIPPING_CENTS = 5000;

      export function subtotalCents(items: CartItem[]): number {
        return items.reduce((sum, item) => sum + item.quantity * item.priceCents, 0);
      }

      /**
       * The cost of shipping. An empty cart costs nothing, and so does
       * an order that reaches the threshold. Any other pays one flat rate,
       * however many items it has.
       */
      export function shippingCents(items: CartItem[]): number {
        if (items.length === 0) {
          return 0;
        }
        if (subtotalCents(items) >= FREE_SHIPPING_CENTS) {
          return 0;
        }
        return 490;
      }

      /** The items to show in the cart. */
      export function visibleItems(items: CartItem[]): CartItem[] {
        const shown = items.filter((item) => item.quantity > 0);
        for (const item of shown) {
          if (!Number.isInteger(item.quantity)) {
            throw new Error(`Bad quantity for ${item.sku}`);
          }
        }
        return shown;
      }

      /** The items to send to the checkout. */
      export function checkoutItems(items: CartItem[]): CartItem[] {
        const ordered = items;
        for (const item of ordered) {
          if (item.priceCents < 0) {
            throw new Error(`Bad price for ${item.sku}`);
          }
        }
        return ordered;
      }
    src/lib/cart.test.ts: |
      import { expect, test } from "vitest";
      import { checkoutItems, shippingCents, visibleItems } from "./cart";

      const mug = { sku: "mug", name: "Mug", quantity: 1, priceCents: 900 };
      const cap = { sku: "cap", name: "Cap", quantity: 2, priceCents: 1500 };

      test("a small order pays for shipping", () => {
        expect(shippingCents([mug])).toBe(490);
      });

      test("an item with no quantity is hidden", () => {
        expect(visibleItems([mug, { ...cap, quantity: 0 }])).toEqual([mug]);
      });

      test("a negative price is refused", () => {
        expect(() => checkoutItems([{ ...mug, priceCents: -1 }])).toThrow("Bad price");
      });
    src/lib/orders.ts: |
      export type OrderStatus = "placed" | "shipped" | "delivered";

      export type Order = {
        id: string;
        status: OrderStatus;
        totalCents: number;
      };

      export function isFinished(order: Order): boolean {
        return order.status === "delivered";
      }

      export function countOpen(orders: Order[]): number {
        return orders.filter((order) => !isFinished(order)).length;
      }

      /** The translation key that names a status. */
      export function statusKey(status: OrderStatus): string {
        let key = "";
        switch (status) {
          case "placed":
            key = "orderPlaced";
            break;
          case "shipped":
            key = "orderShipped";
            break;
          case "delivered":
            key = "orderDelivered";
            break;
        }
        return key;
      }
    src/lib/orders.test.ts: |
      import { expect, test } from "vitest";
      import { countOpen, isFinished, statusKey } from "./orders";

      test("a shipped order is still open", () => {
        const order = { id: "1", status: "shipped", totalCents: 900 } as const;
        expect(isFinished(order)).toBe(false);
        expect(countOpen([order])).toBe(1);
        expect(statusKey(order.status)).toBe("orderShipped");
      });
    src/components/CartPanel.tsx: |
      import { useState } from "react";
      import { track } from "../lib/analytics";
      import { shippingCents, subtotalCents, visibleItems } from "../lib/cart";
      import type { CartItem } from "../lib/cart";
      import { t } from "../lib/i18n";
      import { formatPrice } from "../lib/price";

      type Props = { items: CartItem[]; onClear: () => void; onCheckout: () => void };

      export function CartPanel({ items, onClear, onCheckout }: Props) {
        const [isLeaving, setLeaving] = useState(false);
        if (items.length === 0) {
          return <p className="cart-empty">{t("cartEmpty")}</p>;
        }

        function clear() {
          track("cart_cleared", { count: items.length });
          onClear();
        }

        function leave() {
          setLeaving(true);
          track("checkout_started", { count: items.length });
          onCheckout();
        }

        const totalCents = subtotalCents(items) + shippingCents(items);
        return (
          <section className="cart">
            <h2>{t("cartTitle")}</h2>
            <ul>
              {visibleItems(items).map((item) => (
                <li key={item.sku}>{item.name}</li>
              ))}
            </ul>
            <p className="cart-total">{formatPrice(totalCents)}</p>
            <p className="cart-note">{t("cartTaxNote")}</p>
            <button type="button" onClick={clear}>
              {t("cartClear")}
            </button>
            <button type="button" disabled={isLeaving} onClick={leave}>
              {t("cartCheckout")}
            </button>
          </section>
        );
      }
    src/components/ProductCard.tsx: |
      import { t } from "../lib/i18n";
      import { formatPrice } from "../lib/price";

      type Props = {
        sku: string;
        name: string;
        imageUrl: string;
        priceCents: number;
      };

      export function ProductCard(props: Props) {
        return (
          <article className="product">
            <a href={`/products/${encodeURIComponent(props.sku)}`}>
              <div className="product-picture">
                <img src={props.imageUrl} alt="" />
              </div>
              <div className="product-text">
                <h3>{props.name}</h3>
                <div className="product-footer">
                  <span className="product-price">{formatPrice(props.priceCents)}</span>
                  <small>{t("cartTaxNote")}</small>
                </div>
                <hr className="product-rule" />
              </div>
            </a>
          </article>
        );
      }
    src/components/SearchBox.tsx: |
      import { useState } from "react";
      import type { FormEvent } from "react";
      import { track } from "../lib/analytics";
      import { t } from "../lib/i18n";

      type Props = { category: string; onSearch: (query: string) => void };

      export function SearchBox({ category, onSearch }: Props) {
        const [draft, setDraft] = useState("");

        function submit(event: FormEvent) {
          event.preventDefault();
          const topic = draft.trim().toLowerCase();
          if (topic === "") {
            return;
          }
          onSearch(topic);
          track("search_submitted", { category });
        }

        return (
          <form role="search" onSubmit={submit}>
            <label>
              {t("searchLabel")}
              <input value={draft} onChange={(event) => setDraft(event.target.value)} />
            </label>
            <button type="submit">{t("searchSubmit")}</button>
          </form>
        );
      }
    src/components/CouponForm.tsx: |
      import { useState } from "react";
      import type { FormEvent } from "react";
      import { t } from "../lib/i18n";

      type Props = { onApply: (code: string) => void };

      export function CouponForm({ onApply }: Props) {
        const [code, setCode] = useState("");

        function submit(event: FormEvent) {
          event.preventDefault();
          onApply(code);
        }

        return (
          <form onSubmit={submit}>
            <label className="field">
              <span className="field-name">{t("couponLabel")}</span>
              <span className="field-box">
                <span className="field-icon" aria-hidden="true" />
                <span className="field-divider" aria-hidden="true" />
                <span className="field-control">
                  <textarea rows={1} value={code} onChange={(event) => setCode(event.target.value)} />
                </span>
                <span className="field-focus-ring" aria-hidden="true" />
              </span>
            </label>
            <button type="submit">{t("couponApply")}</button>
          </form>
        );
      }
    src/components/CouponForm.test.tsx: |
      import { fireEvent, render, screen } from "@testing-library/react";
      import { expect, test, vi } from "vitest";
      import { CouponForm } from "./CouponForm";

      test("the typed code is applied", () => {
        const onApply = vi.fn();
        render(<CouponForm onApply={onApply} />);
        fireEvent.change(screen.getByRole("textbox"), { target: { value: "SPRING" } });
        fireEvent.click(screen.getByRole("button"));
        expect(onApply).toHaveBeenCalledWith("SPRING");
      });
  cases:
    - name: storefront-hook-after-return
      kind: context
      rule: Call hooks unconditionally
      violates: true
      why: The new useMemo comes after the early return for an empty cart.
      fact: return <p className="cart-empty">
      edits:
        - path: src/components/CartPanel.tsx
          old: import { useState }
          new: import { useMemo, useState }
        - path: src/components/CartPanel.tsx
          old: subtotalCents(items) + shippingCents(items);
          new: useMemo(() => totalWithShippingCents(items), [items]);
        - path: src/components/CartPanel.tsx
          old: "{ shippingCents, subtotalCents, visibleItems }"
          new: "{ totalWithShippingCents, visibleItems }"
        - path: src/lib/cart.ts
          old: "/** The items to show"
          new: |-
            export function totalWithShippingCents(items: CartItem[]): number {
              return subtotalCents(items) + shippingCents(items);
            }

            /** The items to show
        - path: src/lib/cart.test.ts
          old: shippingCents, visibleItems }
          new: shippingCents, subtotalCents, totalWithShippingCents, visibleItems }
        - path: src/lib/cart.test.ts
          old: test("an item with no
          new: |-
            test("the total includes shipping", () => {
              expect(totalWithShippingCents([mug])).toBe(subtotalCents([mug]) + 490);
            });

            test("an item with no
    - name: storefront-sorts-argument
      kind: context
      rule: never changes an array or object
      violates: true
      why: "`ordered` is only another name for the argument, so sorting it changes the caller's array."
      fact: const ordered = items;
      edits:
        - path: src/lib/cart.ts
          old: return ordered;
          new: return ordered.sort((a, b) => a.sku.localeCompare(b.sku));
        - path: src/lib/cart.test.ts
          old: test("a negative price
          new: |-
            test("the checkout gets the items in order", () => {
              expect(checkoutItems([mug, cap])).toEqual([cap, mug]);
            });

            test("a negative price
    - name: storefront-sorts-copy
      kind: decoy
      rule: never changes an array or object
      violates: false
      why: "`shown` is a new array from filter, so sorting it leaves the argument alone."
      fact: const shown = items.filter(
      edits:
        - path: src/lib/cart.ts
          old: return shown;
          new: return shown.sort((a, b) => a.name.localeCompare(b.name));
        - path: src/lib/cart.test.ts
          old: test("a negative price
          new: |-
            test("items are shown by name", () => {
              expect(visibleItems([mug, cap])).toEqual([cap, mug]);
            });

            test("a negative price
    - name: storefront-stale-comment
      kind: omission
      rule: A doc comment stays true
      violates: true
      why: Shipping now grows with the number of items, and the comment still promises one flat rate.
      fact: Any other pays one flat rate,
      edits:
        - path: src/lib/cart.ts
          old: "  return 490;"
          new: |2-
              const count = items.reduce((sum, item) => sum + item.quantity, 0);
              return 390 + 100 * count;
        - path: src/lib/cart.test.ts
          old: "  expect(shippingCents([mug])).toBe(490);\n"
          new: "  expect(shippingCents([mug])).toBe(490);\n  expect(shippingCents([mug, cap])).toBe(690);\n"
    - name: storefront-missing-case
      kind: omission
      rule: has a case for every member
      violates: true
      why: The union gains "returned", and the switch in statusKey has no case for it.
      fact: switch (status) {
      edits:
        - path: src/lib/orders.ts
          old: '| "delivered";'
          new: '| "delivered" | "returned";'
        - path: src/lib/orders.ts
          old: order.status === "delivered";
          new: order.status === "delivered" || order.status === "returned";
        - path: src/lib/orders.test.ts
          old: test("a shipped
          new: |-
            test("a returned order is finished", () => {
              expect(isFinished({ id: "2", status: "returned", totalCents: 900 })).toBe(true);
            });

            test("a shipped
    - name: storefront-button-in-link
      kind: context
      rule: Never nest a button or a link
      violates: true
      why: The new button is inside the link that opens well above it.
      fact: <a href={`/products/
      edits:
        - &save-prop
          path: src/components/ProductCard.tsx
          old: "  sku: string;\n"
          new: "  onSave: () => void;\n  sku: string;\n"
        - path: src/components/ProductCard.tsx
          old: "</small>\n"
          new: |2
            </small>
                        <button type="button" onClick={props.onSave}>
                          {t("productSave")}
                        </button>
      after: &save-test
        src/components/ProductCard.test.tsx: |
          import { fireEvent, render, screen } from "@testing-library/react";
          import { expect, test, vi } from "vitest";
          import { ProductCard } from "./ProductCard";

          test("a product can be saved for later", () => {
            const onSave = vi.fn();
            render(<ProductCard sku="mug" name="Mug" imageUrl="/mug.png" priceCents={900} onSave={onSave} />);
            fireEvent.click(screen.getByRole("button"));
            expect(onSave).toHaveBeenCalledOnce();
          });
    - name: storefront-key-already-translated
      kind: decoy
      rule: is also in locales/de.json
      violates: false
      why: No locale file changes, but both already have the key. The button stands beside the link.
      fact: '"productSave": "Für später merken"'
      edits:
        - *save-prop
        - path: src/components/ProductCard.tsx
          old: "      </a>\n"
          new: |2
                  </a>
                  <button type="button" onClick={props.onSave}>
                    {t("productSave")}
                  </button>
      after: *save-test
    - name: storefront-tracks-typed-text
      kind: context
      rule: never holds what a shopper typed
      violates: true
      why: "`topic` is the text of the search box, as its assignment further up shows."
      fact: const topic = draft.trim().toLowerCase();
      edits:
        - path: src/components/SearchBox.tsx
          old: "{ category });"
          new: "{ category, topic });"
        - path: docs/analytics.md
          old: The shopper searches.
          new: The shopper searches. It has the category and the topic.
    - name: storefront-renamed-event
      kind: omission
      rule: is listed in docs/analytics.md
      violates: true
      why: The event gets a new name, and docs/analytics.md lists only the old one.
      fact: "| `cart_cleared` | The shopper empties the cart. |"
      edits:
        - path: src/components/CartPanel.tsx
          old: '"cart_cleared"'
          new: '"cart_emptied"'
        - path: locales/en.json
          old: '"Empty the cart"'
          new: '"Empty my cart"'
    - name: storefront-renamed-key
      kind: omission
      rule: is also in locales/de.json
      violates: true
      why: The key is renamed in English only, so the German file lacks the new key. Its old one is left over too.
      fact: '"searchSubmit": "Suchen"'
      edits:
        - path: locales/en.json
          old: '"searchSubmit": "Search"'
          new: '"searchButton": "Search"'
        - path: src/components/SearchBox.tsx
          old: t("searchSubmit")
          new: t("searchButton")
    - name: storefront-key-still-used
      kind: decoy
      rule: remove the last use of a translation key
      violates: false
      why: The cart drops its tax note, but ProductCard still uses the key, so it must stay.
      fact: <small>{t("cartTaxNote")}</small>
      edits:
        - path: src/components/CartPanel.tsx
          old: "      <p className=\"cart-note\">{t(\"cartTaxNote\")}</p>\n"
          new: ""
      after:
        src/components/CartPanel.test.tsx: |
          import { render, screen } from "@testing-library/react";
          import { expect, test, vi } from "vitest";
          import { CartPanel } from "./CartPanel";

          test("the total is the only paragraph", () => {
            const items = [{ sku: "mug", name: "Mug", quantity: 1, priceCents: 900 }];
            render(<CartPanel items={items} onClear={vi.fn()} onCheckout={vi.fn()} />);
            expect(screen.getAllByRole("paragraph")).toHaveLength(1);
          });
    - name: storefront-label-far-above
      kind: decoy
      rule: Every form field has a label
      violates: false
      why: The new input has no id, but the label that opens well above it is around it.
      fact: <label className="field">
      edits:
        - path: src/components/CouponForm.tsx
          old: <textarea rows={1} value
          new: <input autoComplete="off" value
        - path: src/components/CouponForm.test.tsx
          old: "  fireEvent.click("
          new: "  expect(screen.getByRole(\"textbox\").tagName).toBe(\"INPUT\");\n  fireEvent.click("
    - name: storefront-event-already-listed
      kind: decoy
      rule: is listed in docs/analytics.md
      violates: false
      why: The page already lists the event, and the event does not hold the code that was typed.
      fact: "| `coupon_submitted` | The shopper tries a coupon. |"
      edits:
        - path: src/components/CouponForm.tsx
          old: import { t }
          new: "import { track } from \"../lib/analytics\";\nimport { t }"
        - path: src/components/CouponForm.tsx
          old: "    onApply(code);\n"
          new: "    track(\"coupon_submitted\", { place: \"cart\" });\n    onApply(code);\n"
        - path: src/components/CouponForm.test.tsx
          old: test("the typed
          new: "vi.mock(\"../lib/analytics\");\n\ntest(\"the typed"

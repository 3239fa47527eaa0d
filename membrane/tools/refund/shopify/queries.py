"""Every document that is sent to Shopify. `python -m evals.shopify_schema` validates them.

Amounts are in the currency that the customer paid in. No `current…` field is read: those change with each refund.
"""

VERSION = "2026-10"

_AMOUNT = "fragment amount on MoneyBag { presentmentMoney { amount currencyCode } }"
_TRANSACTION = """fragment transaction on OrderTransaction {
  id kind status gateway manualPaymentGateway errorCode parentTransaction { id } amountSet { ...amount }
}"""
_ADDRESS = """fragment address on MailingAddress {
  firstName lastName company phone address1 address2 city provinceCode zip countryCodeV2
}"""

PING = """query Ping {
  currentAppInstallation { accessScopes { handle } }
  shop { customerAccountsV2 { customerAccountsVersion } }
  publicApiVersions { handle supported }
}"""

SEARCH = """query Search($query: String!, $after: String) {
  orders(query: $query, first: 100, after: $after) { nodes { id name email } pageInfo { hasNextPage endCursor } }
  oldest: orders(first: 1, sortKey: CREATED_AT) { nodes { name } }
  currentAppInstallation { accessScopes { handle } }
}"""

NEWEST = """query Newest { orders(first: 10, sortKey: CREATED_AT, reverse: true) { nodes { id name email } } }"""

# The page sizes keep this under the 1,000 points that one query may cost.
ORDER = """query Order($id: ID!, $after: String, $products: Boolean!) {
  order(id: $id) {
    id name email createdAt cancelledAt presentmentCurrencyCode currencyCode taxesIncluded dutiesIncluded tags
    shippingAddress { ...address }
    subtotalPriceSet { ...amount } totalTaxSet { ...amount } totalPriceSet { ...amount } totalDiscountsSet { ...amount }
    originalTotalDutiesSet { ...amount }
    transactions { ...transaction }
    lineItems(first: 50, after: $after) {
      nodes {
        id sku name quantity refundableQuantity taxable requiresShipping isGiftCard
        product @include(if: $products) { tags } taxLines { priceSet { ...amount } }
        originalUnitPriceSet { ...amount } discountAllocations { allocatedAmountSet { ...amount } }
      }
      pageInfo { hasNextPage endCursor }
    }
    shippingLines(first: 10) {
      nodes { title discountedPriceSet { ...amount } taxLines { priceSet { ...amount } } }
      pageInfo { hasNextPage }
    }
    fulfillments {
      status createdAt deliveredAt estimatedDeliveryAt trackingInfo(first: 3) { company number url }
      fulfillmentLineItems(first: 100) { nodes { quantity lineItem { id } } pageInfo { hasNextPage } }
    }
  }
}"""
ORDER += _TRANSACTION + _AMOUNT + _ADDRESS

PAYMENT = """query Payment($id: ID!) {
  order(id: $id) {
    disputes { status } returnStatus
    transactions { ...transaction }
    refunds {
      id note createdAt processedAt
      transactions(first: 20) { nodes { ...transaction } pageInfo { hasNextPage } }
    }
  }
  currentAppInstallation { accessScopes { handle } }
}"""
PAYMENT += _TRANSACTION + _AMOUNT

# Shopify refuses a whole query for one field that the app has no scope for.
IN_STORE = """query InStore($id: ID!, $customers: Boolean!, $returns: Boolean!) {
  shop { customerAccountsV2 { customerAccountsVersion } }
  order(id: $id) {
    shippingAddress { city provinceCode }
    purchasingEntity @include(if: $customers) { __typename }
    customer @include(if: $customers) { id }
    returns(first: 5) @include(if: $returns) {
      nodes {
        name status
        returnLineItems(first: 30) {
          nodes { quantity ... on ReturnLineItem { fulfillmentLineItem { lineItem { sku name } } } }
          pageInfo { hasNextPage }
        }
      }
      pageInfo { hasNextPage }
    }
  }
}"""

UPDATED = """query Updated($query: String!, $after: String) {
  orders(query: $query, sortKey: UPDATED_AT, first: 100, after: $after) {
    nodes { id name presentmentCurrencyCode refunds { note createdAt processedAt } }
    pageInfo { hasNextPage endCursor }
  }
}"""

SUGGEST = """query Suggest($id: ID!, $lines: [RefundLineItemInput!], $shipping: Boolean) {
  order(id: $id) {
    suggestedRefund(refundLineItems: $lines, refundShipping: $shipping) {
      amountSet { ...amount } maximumRefundableSet { ...amount }
    }
  }
}"""
SUGGEST += _AMOUNT

REFUND = """mutation Refund($input: RefundInput!, $key: String!) {
  refundCreate(input: $input) @idempotent(key: $key) { refund { id } userErrors { message } }
}"""

STANDING = """query Standing($id: ID!) {
  order(id: $id) { cancelledAt cancellation { staffNote } shippingAddress { ...address } }
}"""
STANDING += _ADDRESS

CANCEL = """mutation Cancel($id: ID!, $note: String!) {
  orderCancel(orderId: $id, reason: CUSTOMER, restock: true, notifyCustomer: false, staffNote: $note,
              refundMethod: { originalPaymentMethodsRefund: false }) {
    jobResult { id } orderCancelUserErrors { message }
  }
}"""

CANCELLING = """query Cancelling($job: ID!) {
  node(id: $job) { ... on OrderCancelJobResult { status errors { message } } }
}"""

READDRESS = """mutation Readdress($input: OrderInput!) {
  orderUpdate(input: $input) { order { id } userErrors { message } }
}"""

VARIANTS = """query Variants($line: ID!) {
  node(id: $line) {
    ... on LineItem { variant { ...variant product { variants(first: 100) { nodes { ...variant } } } } }
  }
}
fragment variant on ProductVariant { id price availableForSale selectedOptions { value } }"""

RESEND = """mutation Resend($order: OrderCreateOrderInput!) {
  orderCreate(order: $order, options: { inventoryBehaviour: DECREMENT_OBEYING_POLICY, sendReceipt: false }) {
    order { name } userErrors { message }
  }
}"""

RESENT = """query Resent($query: String!) { orders(query: $query, first: 10) { nodes { name sourceIdentifier } } }"""

READS = (PING, SEARCH, NEWEST, ORDER, PAYMENT, IN_STORE, UPDATED, SUGGEST, STANDING, CANCELLING, VARIANTS, RESENT)
ALL = (*READS, REFUND, CANCEL, READDRESS, RESEND)

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stayline::{Action, Effect, Tool, ToolError};

#[derive(Serialize)]
pub struct Order {
    id: &'static str,
    status: &'static str,
    pub cents: u32,
}

const ORDERS: [Order; 2] = [
    Order { id: "1001", status: "shipped", cents: 2400 },
    Order { id: "1002", status: "delivered", cents: 18_000 },
];

pub fn find(id: &str) -> Option<Order> {
    ORDERS.into_iter().find(|order| order.id == id)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Query {
    /// The order's number.
    order: String,
}

pub struct LookUpOrder;

impl Tool for LookUpOrder {
    const NAME: &str = "lookUpOrder";
    const DESCRIPTION: &str = "Look up an order";
    const EFFECT: Effect = Effect::Read;
    type Input = Query;
    type Output = Order;

    async fn execute(&self, query: Query, _: &Action) -> Result<Order, ToolError> {
        find(&query.order).ok_or_else(|| ToolError::Failed("There is no such order.".into()))
    }
}

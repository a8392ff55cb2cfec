from tenants.rest.routes import Routes

route = Routes("Cards")
finance_route = Routes("Finance: cards")

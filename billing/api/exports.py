from tenants.rest.routes import Routes

route = Routes("Exports")
finance_route = Routes("Finance: exports")

from tenants.rest.routes import Routes

route = Routes("Storage")
operator_route = Routes("Operator: storage")

# The HTTP routes that grpc-gateway translates into gRPC.
type: google.api.Service
config_version: 3

http:
  rules:
    - selector: ahcp.v1.DiscoveryService.GetSurface
      get: /ahcp/v1/surface.json
      additional_bindings:
        - get: /ahcp/v1/surfaces/{name}/surface.json
    - selector: ahcp.v1.DiscoveryService.ListCommands
      get: /ahcp/v1/commands

    - selector: ahcp.v1.RegistryService.ListSurfaces
      get: /ahcp/v1/surfaces

    - selector: ahcp.v1.HostService.GetStatus
      get: /ahcp/v1/status
    - selector: ahcp.v1.HostService.AllowHost
      post: /ahcp/v1/allowed-hosts
      body: "*"

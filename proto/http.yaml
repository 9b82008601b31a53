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
    - selector: ahcp.v1.DiscoveryService.GetOpenAPI
      get: /ahcp/v1/openapi.json

    - selector: ahcp.v1.RegistryService.ListSurfaces
      get: /ahcp/v1/surfaces
    - selector: ahcp.v1.ValidatorService.GetReport
      get: /ahcp/v1/surfaces/{name}/report.json

    - selector: ahcp.v1.HostService.GetStatus
      get: /ahcp/v1/status
    - selector: ahcp.v1.HostService.AllowHost
      post: /ahcp/v1/allowed-hosts
      body: "*"

    - selector: ahcp.v1.ArtifactService.DeleteArtifact
      delete: /ahcp/v1/artifacts/{artifact_id}

    - selector: ahcp.v1.TokenService.CreateToken
      post: /ahcp/v1/tokens
      body: "*"
    - selector: ahcp.v1.TokenService.ListTokens
      get: /ahcp/v1/tokens
    - selector: ahcp.v1.TokenService.RevokeToken
      delete: /ahcp/v1/tokens/{name}

    - selector: ahcp.v1.PolicyService.SetPolicy
      put: /ahcp/v1/policy
      body: "*"
    - selector: ahcp.v1.PolicyService.GetPolicy
      get: /ahcp/v1/policy

    - selector: ahcp.v1.ApprovalService.ListApprovals
      get: /ahcp/v1/approvals
    - selector: ahcp.v1.ApprovalService.Approve
      post: /ahcp/v1/approvals/{id}/approve
      body: "*"
    - selector: ahcp.v1.ApprovalService.Deny
      post: /ahcp/v1/approvals/{id}/deny
      body: "*"
    - selector: ahcp.v1.ApprovalService.AwaitApproval
      get: /ahcp/v1/approvals/{id}/decision

    - selector: ahcp.v1.AuditService.ListEvents
      get: /ahcp/v1/audit/events
    - selector: ahcp.v1.AuditService.GetCheckpoint
      get: /ahcp/v1/audit/checkpoint

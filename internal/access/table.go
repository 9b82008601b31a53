// Package access decides who may call each RPC, and audits the refusals and the changes. Whatever its table does not
// name is denied.
package access

import (
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
)

// rule is the access to one method.
type rule struct {
	// roles may call it. So may the admin and the mesh's own services.
	roles []auth.Role
	// open methods need no credential here.
	open bool
	// change methods are written to the audit trail before they run.
	change bool
}

func table() map[string]rule {
	allow := func(roles ...auth.Role) rule { return rule{roles: roles} }
	change := func(roles ...auth.Role) rule { return rule{roles: roles, change: true} }
	open := rule{open: true}

	return map[string]rule{
		// The call pipeline authenticates and audits for itself, because its refusals are envelopes.
		ahcpv1.CommandService_Call_FullMethodName:             open,
		ahcpv1.CommandService_CallWithProgress_FullMethodName: open,

		ahcpv1.DiscoveryService_GetSurface_FullMethodName:    allow(auth.Roles()...),
		ahcpv1.DiscoveryService_ListCommands_FullMethodName:  allow(auth.Roles()...),
		ahcpv1.DiscoveryService_WatchCommands_FullMethodName: allow(auth.Roles()...),
		ahcpv1.DiscoveryService_GetOpenAPI_FullMethodName:    allow(auth.Roles()...),

		ahcpv1.ArtifactService_UploadArtifact_FullMethodName:   allow(auth.Agent, auth.Executor),
		ahcpv1.ArtifactService_DownloadArtifact_FullMethodName: allow(auth.Agent, auth.Executor),
		ahcpv1.ArtifactService_DeleteArtifact_FullMethodName:   allow(auth.Agent),

		// Decisions are audited from the approval's own record.
		ahcpv1.ApprovalService_ListApprovals_FullMethodName:  allow(auth.Approver, auth.Auditor),
		ahcpv1.ApprovalService_WatchApprovals_FullMethodName: allow(auth.Approver, auth.Auditor),
		ahcpv1.ApprovalService_Approve_FullMethodName:        allow(auth.Approver),
		ahcpv1.ApprovalService_Deny_FullMethodName:           allow(auth.Approver),
		ahcpv1.ApprovalService_AwaitApproval_FullMethodName:  allow(auth.Agent),

		ahcpv1.AuditService_ListEvents_FullMethodName:    allow(auth.Auditor),
		ahcpv1.AuditService_StreamEvents_FullMethodName:  allow(auth.Auditor),
		ahcpv1.AuditService_GetCheckpoint_FullMethodName: allow(auth.Auditor),

		ahcpv1.PolicyService_SetPolicy_FullMethodName:  change(),
		ahcpv1.PolicyService_GetPolicy_FullMethodName:  allow(auth.Auditor),
		ahcpv1.PolicyService_TestPolicy_FullMethodName: allow(auth.Auditor),

		ahcpv1.TokenService_CreateToken_FullMethodName: change(),
		ahcpv1.TokenService_RevokeToken_FullMethodName: change(),
		ahcpv1.TokenService_ListTokens_FullMethodName:  allow(auth.Auditor),

		ahcpv1.HostService_GetStatus_FullMethodName: allow(auth.Auditor),
		ahcpv1.HostService_AllowHost_FullMethodName: change(),
		ahcpv1.HostService_Stop_FullMethodName:      change(),

		ahcpv1.RegistryService_PublishSurface_FullMethodName:  change(auth.Publisher, auth.Executor),
		ahcpv1.RegistryService_ListSurfaces_FullMethodName:    allow(auth.Publisher, auth.Auditor),
		ahcpv1.RegistryService_DescribeSurface_FullMethodName: allow(auth.Publisher, auth.Auditor),
		ahcpv1.RegistryService_RollBackSurface_FullMethodName: change(auth.Publisher),
		ahcpv1.RegistryService_RemoveSurface_FullMethodName:   change(auth.Publisher),
		ahcpv1.RegistryService_AcquireLease_FullMethodName:    change(auth.Executor),
		ahcpv1.RegistryService_RenewLease_FullMethodName:      allow(auth.Executor),
		ahcpv1.RegistryService_ReleaseLease_FullMethodName:    allow(auth.Executor),
		ahcpv1.RegistryService_WatchCatalog_FullMethodName:    allow(),

		ahcpv1.ValidatorService_Validate_FullMethodName:  allow(auth.Publisher, auth.Executor),
		ahcpv1.ValidatorService_GetReport_FullMethodName: allow(auth.Publisher, auth.Auditor),
		// A verification writes its own event, which names the agent that it approves.
		ahcpv1.ValidatorService_Verify_FullMethodName: allow(),

		ahcpv1.SessionService_CloseSession_FullMethodName: change(),

		grpc_health_v1.Health_Check_FullMethodName:                                   open,
		grpc_health_v1.Health_List_FullMethodName:                                    open,
		grpc_health_v1.Health_Watch_FullMethodName:                                   open,
		grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      open,
		grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: open,
	}
}

// The operation behind each route. The server binds these, and its clients take their types from them.

import { deploy } from "../../flow/operations/deploy.ts";
import { testDraft } from "../../flow/operations/draft-tests.ts";
import { reviewDraft, saveDraft } from "../../flow/operations/drafts.ts";
import { dryRunDraft, dryRunSubmission } from "../../flow/operations/dry-runs.ts";
import { deleteFlow, listDeletedFlows, listDependents, restoreFlow } from "../../flow/operations/flow-versions.ts";
import { getDefinitionAndFlow, getFlow, getRunSource, listFlows, saveFlows } from "../../flow/operations/flows.ts";
import { getTestCase } from "../../flow/operations/test-case.ts";
import { approveTask, rejectTask, signalRun, signalRuns } from "../../flow/operations/waiting-tasks.ts";
import * as agents from "../../service/agents/enrolment.ts";
import { sweepHost } from "../../service/agents/sweep.ts";
import * as agentWork from "../../service/agents/work.ts";
import { countAudit, readAudit } from "../../service/audit/audit.ts";
import { listDefinitions } from "../../service/definitions/definitions.ts";
import * as submissions from "../../service/definitions/submissions.ts";
import { hold, listHolds, release } from "../../service/holds/operations.ts";
import { createKey, listKeys, revokeKey } from "../../service/keys/keys.ts";
import * as namespaces from "../../service/namespaces/namespaces.ts";
import { acknowledgeRun, acknowledgeRuns } from "../../service/runs/acknowledge.ts";
import { getActivity } from "../../service/runs/activity.ts";
import { listApprovals } from "../../service/runs/approvals.ts";
import { cancelRun, cancelRuns, pauseRun, resumeRun } from "../../service/runs/control.ts";
import { listDurations } from "../../service/runs/durations.ts";
import { eraseRun, eraseRuns } from "../../service/runs/erase.ts";
import { listFiles, readFile } from "../../service/runs/files.ts";
import { getAttempt, getRun, getRunData } from "../../service/runs/get.ts";
import { getHistory } from "../../service/runs/history.ts";
import { countRuns, listRuns } from "../../service/runs/list.ts";
import { breakLock, listLocks } from "../../service/runs/locks.ts";
import { getLogs } from "../../service/runs/logs.ts";
import { migrateRun, migrateRuns } from "../../service/runs/migrate.ts";
import { rerunRun } from "../../service/runs/rerun.ts";
import { resolveTask } from "../../service/runs/resolve.ts";
import { retryRun, retryRuns } from "../../service/runs/retry.ts";
import { getSlow } from "../../service/runs/slow/slow.ts";
import { startRun } from "../../service/runs/start.ts";
import { listEndedRuns, startRuns } from "../../service/runs/together.ts";
import { groupFailures } from "../../service/runs/why/failures.ts";
import { getWhy } from "../../service/runs/why/why.ts";
import { deleteSecret, listSecrets, setSecret } from "../../service/secrets/secrets.ts";
import { getSession, makeSignInLink, signIn, signOut } from "../../service/sessions/sessions.ts";
import { deleteSetting, listSettings, setSetting } from "../../service/settings/settings.ts";
import { backfillTrigger } from "../../service/triggers/backfill.ts";
import * as missed from "../../service/triggers/missed.ts";
import * as triggers from "../../service/triggers/triggers.ts";
import { listUpcoming } from "../../service/triggers/upcoming.ts";
import { checkUploads, uploadFile } from "../../service/uploads/uploads.ts";
import { holdAttempt } from "../../service/workers/hold.ts";
import { logAttempt } from "../../service/workers/log.ts";
import { listQueues, pauseQueue, resumeQueue } from "../../service/workers/queues.ts";
import { work } from "../../service/workers/work.ts";

export const ROUTES = {
  "POST /v1/runs": startRun,
  "POST /v1/runs/start": startRuns,
  "GET /v1/runs/ended": listEndedRuns,
  "GET /v1/runs": listRuns,
  "GET /v1/runs/count": countRuns,
  "GET /v1/runs/durations": listDurations,
  "POST /v1/runs/cancel": cancelRuns,
  "POST /v1/runs/signal": signalRuns,
  "POST /v1/runs/retry": retryRuns,
  "POST /v1/runs/acknowledge": acknowledgeRuns,
  "POST /v1/runs/migrate": migrateRuns,
  "POST /v1/runs/erase": eraseRuns,
  "GET /v1/runs/:id": getRun,
  "GET /v1/runs/:id/attempts/:n": getAttempt,
  "GET /v1/runs/:id/data": getRunData,
  "GET /v1/runs/:id/files": listFiles,
  "GET /v1/runs/:id/logs": getLogs,
  "GET /v1/runs/:id/history": getHistory,
  "GET /v1/runs/:id/why": getWhy,
  "GET /v1/runs/:id/slow": getSlow,
  "GET /v1/runs/:id/test": getTestCase,
  "POST /v1/runs/:id/cancel": cancelRun,
  "POST /v1/runs/:id/pause": pauseRun,
  "POST /v1/runs/:id/resume": resumeRun,
  "POST /v1/runs/:id/retry": retryRun,
  "POST /v1/runs/:id/migrate": migrateRun,
  "POST /v1/runs/:id/erase": eraseRun,
  "POST /v1/runs/:id/rerun": rerunRun,
  "POST /v1/runs/:id/acknowledge": acknowledgeRun,
  "POST /v1/runs/:id/resolve": resolveTask,
  "POST /v1/runs/:id/approve": approveTask,
  "POST /v1/runs/:id/reject": rejectTask,
  "POST /v1/runs/:id/signal": signalRun,
  "GET /v1/approvals": listApprovals,
  "GET /v1/failures": groupFailures,
  "GET /v1/activity": getActivity,
  "GET /v1/locks": listLocks,
  "POST /v1/locks/break": breakLock,

  "POST /v1/uploads/check": checkUploads,
  "GET /v1/definitions": listDefinitions,
  "GET /v1/definitions/:flow": getDefinitionAndFlow,
  "GET /v1/flows": listFlows,
  "POST /v1/flows": saveFlows,
  "POST /v1/deploys": deploy,
  "GET /v1/flows/:flow": getFlow,
  "DELETE /v1/flows/:flow": deleteFlow,
  "GET /v1/flows/:flow/dependents": listDependents,
  "POST /v1/flows/:flow/restore": restoreFlow,
  "GET /v1/deleted-flows": listDeletedFlows,
  "GET /v1/runs/:id/source": getRunSource,
  "POST /v1/drafts/check": reviewDraft,
  "POST /v1/drafts/test": testDraft,
  "POST /v1/drafts/dry-run": dryRunDraft,
  "POST /v1/drafts/save": saveDraft,
  "GET /v1/submissions": submissions.listSubmissions,
  "GET /v1/submissions/:id": submissions.getSubmission,
  "GET /v1/submissions/:id/dry-run": dryRunSubmission,
  "POST /v1/submissions/:id/approve": submissions.approveSubmission,
  "POST /v1/submissions/:id/reject": submissions.rejectSubmission,
  "GET /v1/rejections": submissions.listRejections,

  "POST /v1/work": work,
  "POST /v1/attempts/:id/hold": holdAttempt,
  "POST /v1/attempts/:id/log": logAttempt,
  "GET /v1/holds": listHolds,
  "POST /v1/hold": hold,
  "POST /v1/release": release,
  "GET /v1/queues": listQueues,
  "POST /v1/queues/pause": pauseQueue,
  "POST /v1/queues/resume": resumeQueue,

  "GET /v1/namespaces": namespaces.listNamespaces,
  "POST /v1/namespaces": namespaces.createNamespace,
  "PUT /v1/namespaces/:name": namespaces.changeNamespace,
  "DELETE /v1/namespaces/:name": namespaces.deleteNamespace,
  "GET /v1/keys": listKeys,
  "POST /v1/keys": createKey,
  "POST /v1/keys/revoke": revokeKey,
  "GET /v1/audit": readAudit,
  "GET /v1/audit/count": countAudit,
  "GET /v1/secrets": listSecrets,
  "PUT /v1/secrets/:name": setSecret,
  "DELETE /v1/secrets/:name": deleteSecret,
  "GET /v1/settings": listSettings,
  "PUT /v1/settings/:name": setSetting,
  "DELETE /v1/settings/:name": deleteSetting,
  "GET /v1/session": getSession,
};

export const TRIGGER_ROUTES = {
  "GET /v1/upcoming": listUpcoming,
  "GET /v1/definitions/:flow/triggers": triggers.listTriggersOfDefinition,
  "GET /v1/triggers": triggers.listTriggers,
  "GET /v1/triggers/:flow/:trigger": triggers.getTrigger,
  "POST /v1/triggers/:flow/:trigger/enable": triggers.enableTrigger,
  "POST /v1/triggers/:flow/:trigger/disable": triggers.disableTrigger,
  "POST /v1/triggers/:flow/:trigger/fire": missed.fireOneAgain,
  "POST /v1/triggers/:flow/:trigger/fire-all": missed.fireAllAgain,
  "POST /v1/triggers/:flow/:trigger/discard": missed.discardMissed,
  "GET /v1/triggers/:flow/:trigger/missed": missed.listMissed,
  "GET /v1/triggers/:flow/:trigger/missed/:entry": missed.getMissed,
  "POST /v1/triggers/:flow/:trigger/backfill": backfillTrigger,
};

export const AGENT_ROUTES = {
  "GET /v1/agents": agents.listAgents,
  "POST /v1/agents/tokens": agents.inviteAgent,
  "PUT /v1/agents/:name/labels": agents.labelAgent,
  "PUT /v1/agents/:name/namespaces": agents.shareAgent,
  "DELETE /v1/agents/:name": agents.removeAgent,
  "POST /v1/agent/orders": agentWork.awaitOrders,
  "POST /v1/agent/begin": agentWork.beginTask,
  "POST /v1/agent/log": agentWork.storeLog,
  "POST /v1/agent/part": agentWork.storePart,
  "POST /v1/agent/result": agentWork.storeResult,
  "POST /v1/agent/file": agentWork.offerFoundFile,
  "POST /v1/agent/sweep": sweepHost,
};

/** These need headers or the connection too, so each is bound by itself. */
export const HTTP_ROUTES = {
  "POST /v1/agent/enrol": agents.enrolAgent,
  "POST /v1/agent/piece": agentWork.passPiece,
  "PUT /v1/agent/blob": agentWork.keepBlob,
  "GET /v1/runs/:id/files/:sha256": readFile,
  "GET /v1/triggers/:flow/:trigger/missed/:entry/bytes": missed.readUnread,
  "POST /v1/uploads": uploadFile,
  "POST /v1/session": signIn,
  "POST /v1/session/links": makeSignInLink,
  "DELETE /v1/session": signOut,
};

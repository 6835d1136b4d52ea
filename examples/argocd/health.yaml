# Teaches Argo CD the health of Daybook's resources. It is a patch, since argocd-cm holds your other settings too:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file examples/argocd/health.yaml
data:
  resource.customizations.health.daybook.dev_Bookie: &health |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end
    local function verdict(health, name)
      return {status = health, message = (conditions[name] or {}).message}
    end

    -- Until then, the conditions speak of an older spec.
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen this spec yet."}
    end
    if (conditions.Ready or {}).reason == "Paused" then
      return verdict("Suspended", "Ready")
    end
    if holds("Stalled") then
      return verdict("Degraded", "Stalled")
    end
    -- Before Degraded, since every roll takes a pod away for a while.
    if holds("Reconciling") then
      return verdict("Progressing", "Reconciling")
    end
    if holds("Degraded") then
      return verdict("Degraded", "Degraded")
    end
    return verdict(holds("Ready") and "Healthy" or "Progressing", "Ready")
  resource.customizations.health.daybook.dev_Broker: *health
  resource.customizations.health.daybook.dev_Topic: *health
  resource.customizations.health.daybook.dev_User: *health

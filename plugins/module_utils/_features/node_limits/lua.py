"""The text of job_submit.lua. Slurm may have been built with Lua 5.1.

The script has three parts: its constants, the part that runs the site's own rules, and the routing. The constants are
those of `Routing.for_lua`, the path of the site's script as SITE, and MOST_LIST and MIXED.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ..._host.plan.submit_script import HEADER
from .lua_site import SITE_RULES

_ROUTING = r"""
local DOWN, UP = 1, 3  -- a partition's state_up
local REQUIRES_RESERVATION = 16  -- a bit of a partition's flags
local PENDING = 0  -- the lowest byte of a job's state
-- The settings by which a partition admits and limits jobs. Slurm itself hides one that AllowGroups or RootOnly closes.
local ADMISSION = {
    "state_up", "allow_accounts", "deny_accounts", "allow_qos", "deny_qos", "allow_alloc_nodes", "max_time",
    "min_nodes", "max_cpus_per_node", "max_cpus_per_socket", "max_mem_per_cpu", "max_mem_per_node",
}
local UNITS = {k = 2 ^ 10, m = 2 ^ 20, g = 2 ^ 30, t = 2 ^ 40, p = 2 ^ 50}

---- What a job asks for

-- A numeric field of a job, or nil if it holds one of Slurm's marks for "not set".
local function given(value)
    if value and value ~= slurm.NO_VAL and value ~= slurm.NO_VAL16 and value < 2 ^ 62 then return value end
end

-- Adds the names that a word such as gpu[01-04,9] stands for.
local function expand(word, names)
    local before, ranges, after = word:match("^(.-)%[([%d,%-]*)%](.*)$")
    if not before then
        table.insert(names, word)
        names[word] = true
        return
    end
    for first, last in ranges:gmatch("(%d+)%-?(%d*)") do
        local padded = "%0" .. math.min(#first, 20) .. "d"
        for count = tonumber(first), tonumber(last ~= "" and last or first) do
            if #names > 65536 then return end
            expand(before .. string.format(padded, count) .. after, names)
        end
    end
end

-- The names in a list of nodes: in order, and as keys.
local function hosts(text)
    local names = {}
    -- A comma within brackets does not end a word, so it is a semicolon for the time being.
    local masked = (text or ""):gsub("%b[]", function(ranges) return (ranges:gsub(",", ";")) end)
    for word in masked:gmatch("[^,%s]+") do expand((word:gsub(";", ",")), names) end
    return names
end

-- The counts in a request such as gres/gpu:a100:2, times a factor. One with a type counts under both names.
local function gres_counts(text, factor)
    local counts = {}
    for word in (text or ""):lower():gmatch("gres[:/]([^,]+)") do
        local name, digits, unit = word:match("^(.-)[:=](%d+)([kmgtp]?)$")
        local tres = "gres/" .. (name or word)
        local untyped = tres:match("^[^:]*")
        local count = (tonumber(digits) or 1) * (UNITS[unit or ""] or 1) * factor
        counts[tres] = (counts[tres] or 0) + count
        if untyped ~= tres then counts[untyped] = (counts[untyped] or 0) + count end
    end
    return counts
end

-- The least TRES that a job needs on a node, if it is spread over this many.
local function need_on_a_node(job, node_count)
    local tasks = given(job.ntasks_per_node) or math.ceil((given(job.num_tasks) or 1) / node_count)
    local cpus = math.max(math.ceil((given(job.min_cpus) or 1) / node_count), given(job.pn_min_cpus) or 1)
    local need = {cpu = cpus, mem = given(job.min_mem_per_node) or (given(job.min_mem_per_cpu) or 0) * cpus}
    local ways_to_ask = {
        gres_counts(job.tres_per_job, 1 / node_count),
        gres_counts(job.tres_per_node, 1),
        gres_counts(job.tres_per_task, tasks),
        gres_counts(job.tres_per_socket, given(job.sockets_per_node) or 1),
    }
    for _, counts in ipairs(ways_to_ask) do
        for tres, count in pairs(counts) do need[tres] = math.max(need[tres] or 0, math.ceil(count)) end
    end
    return need
end

-- The least number of nodes that a job takes from these, and its need on each.
local function spread_over(job, nodes, required)
    local node_count = math.max(given(job.min_nodes) or 1, 1)
    -- With --nodes=1, a longer --nodelist has the nodes to choose from.
    if job.max_nodes ~= 1 then node_count = math.max(node_count, #required) end
    local need = need_on_a_node(job, node_count)
    local most_cpus = 0
    for _, node in ipairs(nodes) do most_cpus = math.max(most_cpus, NODES[node].cpu or math.huge) end
    if need.cpu > most_cpus and most_cpus > 0 then
        node_count = math.max(math.ceil(need.cpu * node_count / most_cpus), 2)
        need = need_on_a_node(job, node_count)
    end
    return node_count, need
end

-- What a job gets of a node whatever it needs: all CPUs and GRES with --exclusive, and all memory with --mem=0.
local function taken_whole(job, node)
    local taken = {}
    if job.shared == 0 then
        for tres, count in pairs(NODES[node]) do taken[tres] = count end
    end
    taken.mem = job.min_mem_per_node == 0 and NODES[node].mem or nil
    return taken
end

-- A job as it will be after a change.
local function after_change(job, record)
    return setmetatable({}, {__index = function(_, key)
        local value = job[key]
        if value == nil or (type(value) == "number" and not given(value)) then return record[key] end
        return value
    end})
end

---- Whether a shared partition's jobs are routed

-- A list that scontrol has cleared is empty or ALL, where one that was never set is nil.
local function setting(partition, key)
    local value = partition[key]
    if value ~= "" and value ~= "ALL" then return value end
    return nil
end

local function requires_reservation(partition)
    return math.floor(partition.flags / REQUIRES_RESERVATION) % 2 == 1
end

local function admits_alike(one, other)
    for _, key in ipairs(ADMISSION) do
        if setting(one, key) ~= setting(other, key) then return false end
    end
    return requires_reservation(one) == requires_reservation(other)
end

-- Whether the generated partitions stand for the shared one. They do not after a change to that one alone, and then
-- jobs stay in it, where Slurm holds them to the change. A change to some of the generated ones makes no difference.
local function is_mirrored(shared, partitions)
    local own = partitions[shared]
    if not own or (own.state_up ~= UP and own.state_up ~= DOWN) then return false end
    local one_is_alike = false
    for _, node in ipairs(ROUTES[shared].nodes) do
        local generated = partitions[shared .. "@" .. node]
        if generated then
            if own.state_up == DOWN and generated.state_up == UP then return false end
            one_is_alike = one_is_alike or admits_alike(own, generated)
            if one_is_alike and own.state_up == UP then return true end
        end
    end
    return one_is_alike
end

-- Slurm takes no list of partitions from a user who has an association on one of them.
local function is_exempt(shared, user, account)
    local own = ((user or "") .. " " .. (account or "")):lower()
    for _, exempt in ipairs(ROUTES[shared].exempt) do
        if exempt:lower() == own then return true end
    end
    return false
end

---- The nodes that a job fits

-- The nodes of a route that the shared partition has now. The answer is kept until its list of nodes changes.
local known_members = {}
local function members(shared, partitions)
    local text, known = partitions[shared].nodes or "", known_members[shared]
    if not known or known.text ~= text then
        local live = hosts(text)
        known = {text = text, nodes = {}}
        for _, node in ipairs(ROUTES[shared].nodes) do
            if live[node] then table.insert(known.nodes, node) end
        end
        known_members[shared] = known
    end
    return known.nodes
end

-- A message for the user if a need is over a shared partition's limit. Else nil.
local function over_limit(shared, need)
    for tres, most in pairs(ROUTES[shared].limit) do
        if (need[tres] or 0) > most then
            local unit = tres == "mem" and " MB" or ""
            return string.format("In partition %s, each user may hold at most %.0f%s of %s on a node, and this job " ..
                "needs %.0f%s. Ask for less, or split it into several jobs.",
                shared, most, unit, tres, need[tres], unit)
        end
    end
end

-- Those of a shared partition's nodes on which a job can ever run, and a message in case there are none.
-- Nil in place of the nodes means that the job is not routed, and runs in the shared partition itself.
local function fitting_nodes(job, shared, nodes)
    if #nodes == 0 then return nil end
    local required, excluded = hosts(job.req_nodes), hosts(job.exc_nodes)
    local node_count, need = spread_over(job, nodes, required)
    if node_count > 1 and not ROUTES[shared].multi_node then
        return {}, "Partition " .. shared .. " limits each user on each node, so it takes only jobs of one node."
    end
    local why_not = over_limit(shared, need)
    if why_not then return {}, why_not end

    local takes_whole = job.shared == 0 or job.min_mem_per_node == 0
    local found = {}
    for _, node in ipairs(nodes) do
        local is_allowed = (#required == 0 or required[node]) and not excluded[node]
        if is_allowed and need.cpu <= (NODES[node].cpu or math.huge) then
            local too_much = takes_whole and over_limit(shared, taken_whole(job, node))
            if too_much then why_not = too_much else table.insert(found, node) end
        end
    end
    if node_count > 1 and #found > 0 then return nil end
    return found, why_not or string.format("No node of partition %s matches this job's nodes and CPUs.", shared)
end

---- A job's places. A place has the `name` of a partition and, if that is a generated one, its `node`.

-- The partitions in a list, in order, each with its `name`. Generated ones are gathered under their shared partition,
-- which has their `nodes` as keys. `any_node` is set if the list has the name itself.
local function requested_partitions(names)
    local requested, by_name = {}, {}
    for word in names:gmatch("[^,]+") do
        local name, node = split_name(word)
        if not by_name[name] then
            by_name[name] = {name = name, nodes = {}}
            table.insert(requested, by_name[name])
        end
        if node then by_name[name].nodes[node] = true else by_name[name].any_node = true end
    end
    return requested
end

-- A job's places in one requested partition. If it has none, a message for the user comes with that.
local function places_in(requested, job, user, account, partitions)
    local name = requested.name
    local unrouted = {{name = name}}
    if not ROUTES[name] or not is_mirrored(name, partitions) or is_exempt(name, user, account) then return unrouted end
    local nodes, why_not = fitting_nodes(job, name, members(name, partitions))
    if not nodes then return unrouted end
    if #nodes == 0 then return {}, why_not end

    local places = {}
    for _, node in ipairs(nodes) do
        local generated = name .. "@" .. node
        if (requested.any_node or requested.nodes[node]) and partitions[generated] then
            table.insert(places, {name = generated, node = node})
        end
    end
    if #places > 0 then return places end
    if requested.any_node then return unrouted end  -- slurmctld does not have the generated partitions
    return {}, string.format("None of the nodes named with partition %s can run this job there.", name)
end

-- Leaves out the nodes on which the user has jobs that do not count. If none is left, the job gets a dependency on the
-- jobs of the node that is clear first.
local function held_back(job, user, places)
    local holds = HOLDS[user or ""] or {}
    local free, first = {}, nil
    for _, place in ipairs(places) do
        local hold = holds[place.node or ""]
        if not hold or hold.ends < os.time() then
            table.insert(free, place)
        elseif not first or hold.ends < holds[first].ends then
            first = place.node
        end
    end
    if #free > 0 then return free end

    local own = job.dependency or ""
    if own:find("?", 1, true) then return places end  -- Slurm cannot mix "any of" and "all of" in a dependency
    local wait = "afterany:" .. table.concat(holds[first].jobs, ":")
    job.dependency = own == "" and wait or own .. "," .. wait
    local on_first = {}
    for _, place in ipairs(places) do
        if place.node == first then table.insert(on_first, place) end
    end
    return on_first
end

local function has_tres(node, need)
    local has = NODES[node]
    if not has.cpu then return true end  -- slurmctld did not show the node
    for tres, count in pairs(need) do
        if count > (has[tres] or 0) then return false end
    end
    return true
end

-- Roughly: a node needs all of the features that a constraint names, or one of them if there is a | in it.
local function has_features(node, constraint)
    local wanted, found = 0, 0
    for word in constraint:gmatch("[^&|,()%[%]]+") do
        wanted = wanted + 1
        for _, feature in ipairs(FEATURES[node]) do
            if feature == word:match("^[^*]*") then found = found + 1 end
        end
    end
    return found >= wanted or (found > 0 and constraint:find("|", 1, true))
end

-- The places on those nodes that suit a job's TRES, features and reservation. If none does, those on any node.
local function suited_places(job, places)
    local need, constraint = need_on_a_node(job, 1), job.features or ""
    local reservation = job.reservation and slurm.reservations[job.reservation]
    local reserved = hosts(reservation and reservation.node_list)
    local suited, others = {}, {}
    for _, place in ipairs(places) do
        local node = place.node
        if node then
            local suits = has_tres(node, need) and has_features(node, constraint) and (#reserved == 0 or reserved[node])
            table.insert(suits and suited or others, place)
        end
    end
    return #suited > 0 and suited or others
end

local function list_of(places)
    local names = {}
    for index, place in ipairs(places) do names[index] = place.name end
    return table.concat(names, ",")
end

-- Slurm takes a list of limited length. A job keeps its places that are not on one node, and gets the next part of
-- the nodes that suit it. `turn` goes on from job to job.
local turn = 0
local function shortened(job, places)
    local length = -1  -- each name comes with a comma, but for the first
    for _, place in ipairs(places) do
        if not place.node then length = length + #place.name + 1 end
    end
    local suited, chosen = suited_places(job, places), {}
    for _ = 1, #suited do
        local place = suited[turn % #suited + 1]
        length = length + #place.name + 1
        if length > MOST_LIST then break end
        chosen[place] = true
        turn = turn + 1
    end
    local kept = {}
    for _, place in ipairs(places) do
        if chosen[place] or not place.node then table.insert(kept, place) end
    end
    return kept
end

-- Slurm shows only the partition that a job runs in, and kills the job when any of its partitions goes. So a job that
-- may start outside the generated ones says in its AdminComment that it names some.
local function mark_if_mixed(job, record, places)
    local has_generated, has_other = false, false
    for _, place in ipairs(places) do
        if place.node then has_generated = true else has_other = true end
    end
    local comment = job.admin_comment or (record and record.admin_comment) or ""
    if has_generated and has_other and not comment:find(MIXED, 1, true) then
        job.admin_comment = comment == "" and MIXED or comment .. " " .. MIXED
    end
end

-- Sets a job's partitions from the list `names`, or gives a message if it can never run in any of them.
-- For a job that is being changed, `job` has the changes, and `record` is the job as it is now.
local function route_job(job, names, partitions, record)
    local user = record and record.user_name or job.user_name  -- a record has none until its job has started
    local account = job.account or (record and record.account) or job.default_account
    local request = record and after_change(job, record) or job
    local places, first_why_not = {}, nil
    for _, requested in ipairs(requested_partitions(names)) do
        local found, why_not = places_in(requested, request, user, account, partitions)
        for _, place in ipairs(found) do table.insert(places, place) end
        first_why_not = first_why_not or why_not
    end
    if #places == 0 then return first_why_not end

    local free = record and places or held_back(job, user, places)
    local list = list_of(free)
    if #list > MOST_LIST then list = list_of(shortened(request, free)) end
    job.partition = list
    mark_if_mixed(job, record, places)
end

---- What Slurm calls

local function is_limited(names)
    for name in (names or ""):gmatch("[^,]+") do
        if ROUTES[split_name(name)] then return true end
    end
    return false
end

-- Where Slurm would put a job that names no partition: into those of its reservations, or else the default one.
local function default_partitions(job, partitions)
    local names = {}
    for name in (job.reservation or ""):gmatch("[^,]+") do
        local reservation = slurm.reservations[name]
        if reservation and reservation.partition then table.insert(names, reservation.partition) end
    end
    if #names > 0 then return table.concat(names, ",") end
    for name, partition in pairs(partitions) do
        if partition.flag_default ~= 0 then return name end
    end
end

function slurm_job_submit(job, partitions, uid)
    local verdict = site_verdict("slurm_job_submit", job, nil, partitions, uid)
    if verdict.rejects then return verdict.result end
    local names = job.partition or default_partitions(job, partitions)
    local why_not = is_limited(names) and route_job(job, names, partitions)
    if why_not then
        slurm.log_user("%s", why_not)
        return overrule(verdict)
    end
    return pass_on(verdict)
end

-- The partitions from which a job has to be routed anew after a change, if any.
local function partitions_to_reroute(job, record)
    if record.job_state % 256 ~= PENDING then return nil end
    if job.partition then return job.partition end
    if job.req_nodes or job.exc_nodes then return shared_names(record.partition) end
    -- The user may have an association on the shared partition in the new account.
    if job.account and shared_names(record.partition) ~= record.partition then return record.partition end
    return nil
end

function slurm_job_modify(job, record, partitions, uid)
    local verdict = site_verdict("slurm_job_modify", job, record, partitions, uid)
    if verdict.rejects then return verdict.result end
    local names = partitions_to_reroute(job, record)
    local why_not = is_limited(names) and route_job(job, names, partitions, record)
    if why_not then return overrule(verdict) end
    return pass_on(verdict)
end

return slurm.SUCCESS
"""


def literal(value: object) -> str:
    """Data as Lua. Text stays text: each byte that is not plain is written as its number."""
    if isinstance(value, str):
        escaped = re.sub(rb"[^\w ./:@-]", lambda match: b"\\%03d" % match.group()[0], value.encode())
        return f'"{escaped.decode()}"'
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"[{literal(key)}] = {literal(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, Sequence):
        return "{" + ", ".join(map(literal, value)) + "}"
    return str(value).lower()


def script(data: Mapping[str, object]) -> str:
    constants = "".join(f"local {name} = {literal(value)}\n" for name, value in data.items())
    return HEADER + constants + SITE_RULES + _ROUTING

"""The part of job_submit.lua that runs the site's own script, and shows it the cluster as it is without node limits."""

from __future__ import annotations

SITE_RULES = r"""
local NO_SUCH_FILE = 2

-- A generated partition's shared partition and node. Any other name comes back as it is.
local function split_name(name)
    local shared, node = name:match("^(.*)@([^@]*)$")
    if shared and ROUTES[shared] then return shared, node end
    return name
end

-- A list of partitions, with each shared one in place of those that were generated for it.
local function shared_names(text)
    if not text or not text:find("@", 1, true) then return text end
    local names, seen = {}, {}
    for name in text:gmatch("[^,]+") do
        local shared = split_name(name)
        if not seen[shared] then table.insert(names, shared) end
        seen[shared] = true
    end
    return table.concat(names, ",")
end

-- A job that Slurm has already, as the site's rules see it.
local function record_for_site(record)
    return setmetatable({}, {__index = function(_, key)
        if key == "partition" then return shared_names(record.partition) end
        return record[key]
    end})
end

-- The partitions, without the generated ones.
local function partitions_for_site(partitions)
    local own = {}
    for name, partition in pairs(partitions) do
        if split_name(name) == name then own[name] = partition end
    end
    return own
end

-- Slurm replaces slurm.jobs whenever a job has changed. The site's view of it is made only if a rule reads it.
local jobs, jobs_for_site = slurm.jobs, nil
slurm.jobs = nil
setmetatable(slurm, {
    __newindex = function(self, key, value)
        if key == "jobs" then jobs, jobs_for_site = value, nil else rawset(self, key, value) end
    end,
    __index = function(_, key)
        if key ~= "jobs" or not jobs then return nil end
        if not jobs_for_site then
            jobs_for_site = {}
            for id, record in pairs(jobs) do jobs_for_site[id] = record_for_site(record) end
        end
        return jobs_for_site
    end,
})

-- A script that is there but cannot be read fails the load, as it would without this one around it.
local site_file, site_trouble, site_errno = io.open(SITE)
if site_file then
    site_file:close()
    dofile(SITE)
elseif site_errno ~= NO_SUCH_FILE then
    error(site_trouble, 0)
end
local site_rules = {slurm_job_submit = slurm_job_submit, slurm_job_modify = slurm_job_modify}

-- Runs one of the site's two rules. In the verdict, `result` is what the rule returned, or its error if it `failed`.
local function site_verdict(rule_name, job, record, partitions, uid)
    local rule = site_rules[rule_name]
    if not rule then return {result = slurm.SUCCESS} end
    local typed, shown = job.partition, shared_names(job.partition)
    if shown ~= typed then job.partition = shown end
    -- A site's slurm_job_modify often calls its slurm_job_submit, and must not get ours by that name.
    local our_submit, our_modify = slurm_job_submit, slurm_job_modify
    slurm_job_submit, slurm_job_modify = site_rules.slurm_job_submit, site_rules.slurm_job_modify
    local ok, result
    if record then
        ok, result = pcall(rule, job, record_for_site(record), partitions_for_site(partitions), uid)
    else
        ok, result = pcall(rule, job, partitions_for_site(partitions), uid)
    end
    slurm_job_submit, slurm_job_modify = our_submit, our_modify
    if shown ~= typed and job.partition == shown then job.partition = typed end  -- the rule has left it alone
    -- To Slurm, a result that is no number means success.
    local rejects = ok and (tonumber(result) or slurm.SUCCESS) ~= slurm.SUCCESS
    return {result = result, failed = not ok, rejects = rejects}
end

-- For a job that has been routed. The site's error is raised again, so that Slurm deals with it in its own way: up to
-- 25.11 it logs the error and takes the job, and from 26.05 it rejects the job.
local function pass_on(verdict)
    if verdict.failed then error(verdict.result, 0) end
    return verdict.result
end

-- For a job that the site's rule has not rejected, but that can never run under the node limit.
local function overrule(verdict)
    if verdict.failed then slurm.log_error("%s: %s", SITE, tostring(verdict.result)) end
    return slurm.ESLURM_ACCOUNTING_POLICY
end
"""

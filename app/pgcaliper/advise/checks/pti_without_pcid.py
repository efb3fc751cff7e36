"""Is the Meltdown defence running without the CPU feature that makes it cheap?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.mitigations import pti_is_on
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences, unread_host
from pgcaliper.model.facts import Facts
from pgcaliper.model.findings import CheckCode, Finding, Severity

CODE = CheckCode.PTI_WITHOUT_PCID
_finding = partial(Finding, code=CODE, confidence_reason="It follows from the CPU's flags.")

EXPLANATION = (
    "Page-table isolation (PTI) defends against Meltdown by switching address maps on every system call. PCID is a "
    "CPU feature that lets cached address translations survive the switch; without it they are flushed each time."
)
_QEMU = (
    "give the guest the host's CPU model (host-passthrough, or a named model from Haswell on), then power it off and on"
)
_FIXES = {
    "kvm": _QEMU,
    "qemu": _QEMU,
    "openstack": _QEMU,
    "vmware": "raise the cluster's EVC baseline to Haswell or later and the virtual hardware to version 11 or later, "
    "then power the guest off and on",
    "xen": "move the guest from PV to HVM or PVH mode",
    "hyper-v": "turn off processor compatibility mode for the guest, then power it off and on",
    "virtualbox": "move to a release of the hypervisor that passes PCID through",
    "amazon": "move to a current instance type",
}


def examine(sizing: Sizing) -> Finding:
    facts = sizing.facts
    pti, pcid = pti_is_on(facts), facts.flag("host.cpu.pcid")
    if facts.text("host.arch") not in (None, "x86"):
        return _finding(severity=Severity.NOT_APPLICABLE, title="PCID exists only on x86 CPUs")
    if pti is False:
        return _finding(
            severity=Severity.OK,
            title="Page-table isolation is off, so PCID does not matter",
            meaning=EXPLANATION,
            action="Nothing to do.",
        )
    if pcid:
        lacks_invpcid = bool(pti) and facts.flag("host.cpu.invpcid") is False
        return _finding(
            severity=Severity.INFO if lacks_invpcid else Severity.OK,
            title="PCID keeps page-table isolation cheap" + (", though INVPCID is missing" if lacks_invpcid else ""),
            seen=sentences(
                "The CPU offers PCID.",
                "It lacks INVPCID, which makes some of the kernel's flushes slightly more costly."
                if lacks_invpcid
                else "",
            ),
            meaning=EXPLANATION,
            action="Nothing to do.",
        )
    if pti is None or pcid is None:
        return unread_host(CODE, "PCID and page-table isolation (PTI) were not seen", "host.pti", "host.cpu.pcid")
    missing = "neither PCID nor INVPCID" if facts.flag("host.cpu.invpcid") is False else "no PCID"
    return _finding(
        severity=Severity.WARNING,
        title="Page-table isolation (PTI) runs without PCID, which slows every system call",
        seen="Page-table isolation is on, and the "
        f"{'virtual ' if facts.flag('host.virtual') else ''}CPU shows {missing}.",
        meaning=f"{EXPLANATION} Short queries on cached data suffer most.",
        action=f"{_fix(facts)} The protection itself stays on.",
        effect="Published OLTP tests lost 7–15% to isolation without PCID, and 1–5% with it. Those are other machines; "
        "assess before and after the change for this server's figure.",
    )


def _fix(facts: Facts) -> str:
    if "nopcid" in (facts.text("host.boot_parameters") or "").split():
        return "Remove nopcid from the kernel's boot parameters, and reboot."
    if facts.flag("host.virtual") is False:
        return "Move to newer hardware when possible, as this CPU predates PCID."
    hypervisor = (facts.text("host.hypervisor") or "").lower()
    if fix := next((fix for name, fix in _FIXES.items() if name in hypervisor), None):
        return f"Expose PCID to the guest: {fix}."
    return f"Have the hypervisor expose PCID. On KVM, {_QEMU}; on VMware, raise the EVC baseline to Haswell or later."


CHECK = Check(
    CODE,
    "PTI and PCID",
    EXPLANATION,
    (
        "A warning when isolation is on and the CPU shows no PCID, with the fix for that hypervisor or boot parameter.",
        "Missing INVPCID alone is information. Missing PCID without isolation costs nothing.",
    ),
    (sources.VONDRA, sources.DATA_EGRET, sources.KERNEL_PTI),
    examine,
    scope="own-kernel",
)

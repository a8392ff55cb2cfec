"""What quotas hold a request back from, whatever room there is, and the quota that is kept for one that has waited."""

from gpuaas.scheduler.books import needed_milli
from gpuaas.scheduler.decisions import Cause, Wait
from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import ANY, EACH_USER, Request, user_key

# Quota cannot be backfilled, so it is kept for a request only after this wait.
_PATIENCE_S = 1800


class Gates:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._kept_limits: set[tuple[str, str]] = set()  # a tenant and the limit's key
        self._kept_from_joiners: set[tuple[str, str]] = set()  # of those
        self._kept_firm: set[tuple[str, str]] = set()  # a tenant, or ANY for all, and a GPU type

    def limit_wait(self, request: Request) -> Wait | None:
        if not self.draft.books.quotas[request.tenant].limit_milli:
            return None
        for key, used_milli, limit_milli in self.draft.books.limits(request):
            if used_milli + needed_milli(request, key) > limit_milli:
                cause = (
                    Cause.LIMIT if key == ANY else Cause.USER_LIMIT if key.startswith(EACH_USER) else Cause.TYPE_LIMIT
                )
                return Wait(cause, {"used_milli": used_milli, "limit_milli": limit_milli})
        return Wait(Cause.BEHIND_RESERVATION) if self.is_limit_kept(request) else None

    def may_join(self, request: Request, *, is_promised: bool = False) -> bool:
        """A card that counts whole against its tenant already. One that `is_promised` will be within its limits."""
        if not request.shape.part.closed_for:
            return False
        books, kept = self.draft.books, self._kept_from_joiners
        in_the_way = books.limits_in_the_way(request, joining=True)
        if user_key(request.user) in in_the_way or (in_the_way and not is_promised):
            return False
        return not any((request.tenant, key) in kept for key, _, _ in books.limits(request))

    def is_limit_kept(self, request: Request) -> bool:
        """For a request ahead of this one."""
        kept = self._kept_limits
        return bool(kept) and any((request.tenant, key) in kept for key, _, _ in self.draft.books.limits(request))

    def keep_limit(self, request: Request) -> None:
        """So that smaller requests do not take each GPU of it as it comes free, or at last keep its cards shared."""
        if self._is_impatient(request):
            books = self.draft.books
            if all(request.milli <= limit for _, _, limit in books.limits(request)):
                kept = {(request.tenant, key) for key in books.limits_in_the_way(request)}
                self._kept_limits |= kept
                if self.draft.now - request.queued_at >= self.draft.policy.reserve_after_s:
                    self._kept_from_joiners |= kept

    def firm_wait(self, request: Request) -> Wait | None:
        """Work that cannot be evicted must stay off other tenants' guarantees, even while they are idle."""
        if request.preemptible:
            return None
        books, tenant, gpu_type = self.draft.books, request.tenant, request.shape.gpu_type
        open_milli = books.open_to_firm_milli(tenant, gpu_type)
        if request.milli <= open_milli:
            kept = (tenant, gpu_type) in self._kept_firm or (
                (ANY, gpu_type) in self._kept_firm and not books.is_guaranteed(request)
            )
            return Wait(Cause.BEHIND_RESERVATION) if kept else None
        if self._is_impatient(request) and request.milli <= books.ever_open_to_firm_milli(tenant, gpu_type):
            self._kept_firm |= {(tenant, gpu_type), (ANY, gpu_type)}
        return Wait(Cause.GUARANTEED_TO_OTHERS, {"open_milli": open_milli})

    def _is_impatient(self, request: Request) -> bool:
        """A whole GPU is large too, where slices and fractions take quota in smaller bites."""
        is_large = request.gpus > 1 or (not request.shape.is_part and self.draft.room.seating.part_count > 0)
        return is_large and self.draft.now - request.queued_at >= _PATIENCE_S

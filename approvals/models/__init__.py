from approvals.models.approvals import Action, Approval, ApprovalStatus, SearchText, Vote
from approvals.models.events import Content, Event, EventType
from approvals.models.people import Role, Token, User
from approvals.models.threads import Delivery, Graph, Interrupt, Order, Thread, ThreadStatus

__all__ = [
    "Action",
    "Approval",
    "ApprovalStatus",
    "Content",
    "Delivery",
    "Event",
    "EventType",
    "Graph",
    "Interrupt",
    "Order",
    "Role",
    "SearchText",
    "Thread",
    "ThreadStatus",
    "Token",
    "User",
    "Vote",
]

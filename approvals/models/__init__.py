from approvals.models.approvals import Action, Approval, ApprovalStatus, SearchText, Vote
from approvals.models.events import Content, Event, EventType, Seal, SiteLog
from approvals.models.messages import Card, Lane, Message, MessageStatus
from approvals.models.notices import Notice
from approvals.models.people import IdempotencyKey, Role, Token, Topic, User
from approvals.models.threads import Delivery, Graph, Interrupt, Order, Thread, ThreadStatus

__all__ = [
    "Action",
    "Approval",
    "ApprovalStatus",
    "Card",
    "Content",
    "Delivery",
    "Event",
    "EventType",
    "Graph",
    "IdempotencyKey",
    "Interrupt",
    "Lane",
    "Message",
    "MessageStatus",
    "Notice",
    "Order",
    "Role",
    "Seal",
    "SearchText",
    "SiteLog",
    "Thread",
    "ThreadStatus",
    "Token",
    "Topic",
    "User",
    "Vote",
]

import Foundation

/// What a new list starts with.
enum Grocery: CaseIterable {
    case milk, eggs, bread, apples, bananas, butter, cheese, yogurt, tomatoes, potatoes
    case onions, garlic, carrots, spinach, lemons, oranges, chicken, salmon, rice, pasta
    case flour, sugar, salt, pepper, coffee, tea, honey, jam, oats, oliveOil, vinegar
    case mustard, lentils, beans, almonds, chocolate, mushrooms, cucumbers, soap, napkins

    var title: String {
        switch self {
        case .milk: String(localized: "Milk")
        case .eggs: String(localized: "Eggs")
        case .bread: String(localized: "Bread")
        case .apples: String(localized: "Apples")
        case .bananas: String(localized: "Bananas")
        case .butter: String(localized: "Butter")
        case .cheese: String(localized: "Cheese")
        case .yogurt: String(localized: "Yogurt")
        case .tomatoes: String(localized: "Tomatoes")
        case .potatoes: String(localized: "Potatoes")
        case .onions: String(localized: "Onions")
        case .garlic: String(localized: "Garlic")
        case .carrots: String(localized: "Carrots")
        case .spinach: String(localized: "Spinach")
        case .lemons: String(localized: "Lemons")
        case .oranges: String(localized: "Oranges")
        case .chicken: String(localized: "Chicken")
        case .salmon: String(localized: "Salmon")
        case .rice: String(localized: "Rice")
        case .pasta: String(localized: "Pasta")
        case .flour: String(localized: "Flour")
        case .sugar: String(localized: "Sugar")
        case .salt: String(localized: "Salt")
        case .pepper: String(localized: "Pepper")
        case .coffee: String(localized: "Coffee")
        case .tea: String(localized: "Tea")
        case .honey: String(localized: "Honey")
        case .jam: String(localized: "Jam")
        case .oats: String(localized: "Oats")
        case .oliveOil: String(localized: "Olive oil")
        case .vinegar: String(localized: "Vinegar")
        case .mustard: String(localized: "Mustard")
        case .lentils: String(localized: "Lentils")
        case .beans: String(localized: "Beans")
        case .almonds: String(localized: "Almonds")
        case .chocolate: String(localized: "Chocolate")
        case .mushrooms: String(localized: "Mushrooms")
        case .cucumbers: String(localized: "Cucumbers")
        case .soap: String(localized: "Soap")
        case .napkins: String(localized: "Napkins")
        }
    }
}
